// gpuproc._native, whose types are in gpuproc/_native.pyi.

#include <nanobind/stl/complex.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/host.hpp"
#include "core/version.hpp"
#include "ops/catalogue.hpp"
#include "python/native/arrays.hpp"
#include "python/native/background_job.hpp"
#include "python/native/descriptions.hpp"
#include "python/native/fetches.hpp"
#include "python/native/kept_job.hpp"
#include "python/native/results.hpp"
#include "python/native/tensors.hpp"

namespace nb = nanobind;
namespace fs = std::filesystem;

namespace gpuproc::python {
namespace {

/// Values are bytes, as they may name files.
using Options = std::vector<std::pair<std::string, nb::bytes>>;
using SessionPtr = std::shared_ptr<SessionThread>;

OptionTexts texts_of(const Options& options) {
  OptionTexts texts;
  for (const auto& [name, value] : options)
    texts.emplace_back(name, std::string(value.c_str(), value.size()));
  return texts;
}

void raise_as_ours(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised =
        nb::module_::import_("gpuproc.errors")
            .attr("from_native")(static_cast<int>(error.fault()), as_str(error.what()),
                                 as_str(error.option()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

Packed packed_from(nb::handle marks, const Encoding& encoding) {
  if (marks.is_none()) return {};
  const auto number = [&marks](const char* name) { return nb::cast<double>(marks.attr(name)); };
  Packed packed{.is_unsigned = nb::cast<bool>(marks.attr("is_unsigned")),
                .least = number("least"),
                .most = number("most"),
                .scale = number("scale"),
                .offset = number("offset")};
  for (const auto marker : nb::cast<std::vector<std::complex<double>>>(marks.attr("missing"))) {
    if (marker.imag() == 0) {
      packed.add_missing(marker.real(), encoding);
    } else {
      packed.missing_complex = {marker.real(), marker.imag()};
    }
  }
  return packed;
}

void add_array(Place& place, const std::string& name, nb::handle values,
               std::vector<std::string> axes, Attributes attributes, bool is_axis,
               nb::handle packing) {
  MemoryArray& array = place.arrays->arrays[name] = is_fetched(values)  ? view_of_fetched(values)
                                                    : is_tensor(values) ? view_of_tensor(values)
                                                                        : view_of(name, values);
  array.axes = std::move(axes);
  array.attributes = std::move(attributes);
  array.is_axis = is_axis;
  array.packed = packed_from(packing, array.encoding);
}

void bind_places(nb::module_& module) {
  nb::class_<Place>(module, "Place")
      .def(nb::init<fs::path>())
      .def_static("in_memory",
                  [](const std::string& name, const Attributes& attributes) {
                    return Place{name, place_in_memory({.attributes = attributes}).arrays};
                  })
      .def_static("for_result", place_for_result)
      .def("add", add_array, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("add_group",
           [](Place& place, const std::string& name, Attributes attributes) {
             place.arrays->group_attributes[name] = std::move(attributes);
           })
      .def("attributes", [](const Place& place) { return as_dict(place.arrays->attributes); })
      .def("arrays", [](const Place& place, int gpu) {
        nb::dict all;
        for (const auto& [name, array] : place.arrays->arrays) {
          all[as_str(name)] =
              nb::make_tuple(array.axes, array.on_device ? as_tensor(array, gpu) : as_numpy(array),
                             as_dict(array.attributes));
        }
        return all;
      });
}

void make_request(Request* request, const std::string& command, std::vector<Place> inputs,
                  const std::optional<Place>& beside, const Options& options, Place output) {
  Request made{.operation = find_operation(command),
               .inputs = std::move(inputs),
               .output = std::move(output)};
  made.set(texts_of(options));
  made.job.reading.beside = beside.value_or(Place());
  new (request) Request(std::move(made));
}

nb::dict axis_origins_of(const BackgroundJob& job) {
  nb::dict all;
  for (const auto& [axis, origin] : job.report().axis_origins) {
    all[as_str(axis)] =
        nb::make_tuple(as_str(origin.input), as_str(origin.dimension), origin.size, origin.first);
  }
  return all;
}

void bind_open_jobs(nb::module_& module) {
  nb::class_<KeptJob>(module, "OpenJob")
      .def(
          "__init__",
          [](KeptJob* job, const SessionPtr& session, const std::optional<QueuePtr>& fetches) {
            new (job) KeptJob(session, fetches.value_or(nullptr));
          },
          nb::arg(), nb::arg().none())
      .def("open", &KeptJob::open)
      .def("compute", &KeptJob::compute);
}

void bind_jobs(nb::module_& module) {
  nb::class_<SessionPtr>(module, "Session")
      .def("__init__", [](SessionPtr* session, const Options& options) {
        new (session) SessionPtr(make_session(texts_of(options)));
      });
  nb::class_<Request>(module, "Request")
      .def("__init__", make_request, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  nb::class_<BackgroundJob>(module, "Job")
      .def(
          "__init__",
          [](BackgroundJob* job, const SessionPtr& session, const Request& request, bool on_device,
             const std::optional<QueuePtr>& fetches) {
            new (job)
                BackgroundJob(session, whole_job(request, on_device), fetches.value_or(nullptr));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("axis_origins", axis_origins_of)
      .def("wait", &BackgroundJob::wait, nb::call_guard<nb::gil_scoped_release>())
      .def("stop", &BackgroundJob::stop)
      .def("remove_files", &BackgroundJob::remove_files)
      .def("progress", &BackgroundJob::progress)
      .def("take_messages",
           [](BackgroundJob& job) {
             nb::list messages;
             for (const auto& [level, text] : job.take_messages()) {
               messages.append(nb::make_tuple(static_cast<int>(level), as_str(text)));
             }
             return messages;
           })
      .def("report", [](const BackgroundJob& job) {
        try {
          return Json(job.report().facts).text();
        } catch (const std::exception& exception) {
          throw as_error(exception);
        }
      });
}

}  // namespace
}  // namespace gpuproc::python

NB_MODULE(_native, module) {
  using namespace gpuproc;
  nb::set_leak_warnings(false);  // A forked process must never end its parent's sessions.
  nb::register_exception_translator(python::raise_as_ours);
  module.def("version", version);
  module.def("describe_commands", [] { return python::describe_commands().text(); });
  module.def("describe_host", [](std::vector<fs::path> library_folders, fs::path program) {
    host() = {.library_folders = std::move(library_folders),
              .program = std::move(program),
              .tries_every_file = true};
  });
  module.def("keep_for_ever", [](nb::handle object) { object.inc_ref(); });
  module.def("free_dropped_results", python::free_dropped_results);
  python::bind_tensors(module);
  python::bind_places(module);
  python::bind_fetches(module);
  python::bind_jobs(module);
  python::bind_open_jobs(module);
}
