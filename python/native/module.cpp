// gpuproc._native, whose types are in gpuproc/_native.pyi.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/host.hpp"
#include "core/version.hpp"
#include "ops/catalogue.hpp"
#include "python/native/arrays.hpp"
#include "python/native/background_job.hpp"
#include "python/native/descriptions.hpp"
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

void bind_places(nb::module_& module) {
  nb::class_<Place>(module, "Place")
      .def(nb::init<fs::path>())
      .def_static("in_memory",
                  [](const std::string& name, const Attributes& attributes) {
                    return Place{name, place_in_memory({{}, attributes, true}).arrays};
                  })
      .def("add",
           [](Place& place, const std::string& name, nb::handle values,
              std::vector<std::string> axes, Attributes attributes, bool is_axis) {
             MemoryArray& array = place.arrays->arrays[name] =
                 is_tensor(values) ? view_of_tensor(values) : view_of(name, values);
             array.axes = std::move(axes);
             array.attributes = std::move(attributes);
             array.is_axis = is_axis;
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

void start_job(BackgroundJob* job, const SessionPtr& session, const std::string& command,
               std::vector<Place> inputs, const std::optional<Place>& beside,
               const Options& options, Place output, bool on_device) {
  Request request{.operation = find_operation(command),
                  .inputs = std::move(inputs),
                  .output = std::move(output)};
  request.set(texts_of(options));
  request.job.reading.beside = beside.value_or(Place());
  new (job) BackgroundJob(session, std::move(request), on_device);
}

void bind_jobs(nb::module_& module) {
  nb::class_<SessionPtr>(module, "Session")
      .def("__init__", [](SessionPtr* session, const Options& options) {
        new (session) SessionPtr(make_session(texts_of(options)));
      });
  nb::class_<BackgroundJob>(module, "Job")
      .def("__init__", start_job, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg())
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
  python::bind_tensors(module);
  python::bind_places(module);
  python::bind_jobs(module);
}
