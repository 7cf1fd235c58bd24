#include "python/native/fetches.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/vector.h>

#include "python/native/arrays.hpp"

namespace nb = nanobind;

namespace gpuproc::python {
namespace {

struct TakenFetch {
  QueuePtr queue;
  FetchPtr fetch;
};

/// The array keeps the room, so that it may still be written to after the job has stopped.
nb::ndarray<nb::numpy, std::uint8_t> bytes_of(const TakenFetch& taken) {
  const nb::capsule owner(new FetchPtr(taken.fetch),
                          [](void* fetch) noexcept { delete static_cast<FetchPtr*>(fetch); });
  const PieceMemory::Room& room = taken.fetch->room;
  return {room.start.get(), {static_cast<std::size_t>(room.bytes)}, owner};
}

std::vector<TakenFetch> take(const QueuePtr& queue) {
  std::vector<TakenFetch> taken;
  for (const FetchPtr& fetch : queue->take()) taken.push_back({queue, fetch});
  return taken;
}

MemoryArray offer(const QueuePtr& queue, Index number, Shape shape, nb::handle type,
                  std::vector<Shape> edges, bool is_revisited) {
  return {.shape = std::move(shape),
          .encoding = encoding_of(type).value(),
          .fetched = FetchedArray{queue, number, std::move(edges), is_revisited}};
}

}  // namespace

void bind_fetches(nb::module_& module) {
  module.def("holds_numbers", [](nb::handle type) { return encoding_of(type).has_value(); });
  const nb::class_<MemoryArray> offered(module, "OfferedArray");
  nb::class_<TakenFetch>(module, "Fetch")
      .def_prop_ro("array", [](const TakenFetch& taken) { return taken.fetch->array; })
      .def_prop_ro("start", [](const TakenFetch& taken) { return taken.fetch->box.start; })
      .def_prop_ro("count", [](const TakenFetch& taken) { return taken.fetch->box.count; })
      .def("bytes", bytes_of)
      .def("finish", [](const TakenFetch& taken) { taken.queue->finish(*taken.fetch); });
  nb::class_<QueuePtr>(module, "FetchQueue")
      .def("__init__",
           [](QueuePtr* queue) { new (queue) QueuePtr(std::make_shared<FetchQueue>()); })
      .def_ro_static("most_at_once", &FetchQueue::kMostAtOnce)
      .def("offer", offer)
      .def("take", take)
      .def("spare_bytes", [](const QueuePtr& queue) { return queue->spare_bytes(); })
      .def("opened", [](const QueuePtr& queue) { return queue->opened(); });
}

bool is_fetched(nb::handle values) { return nb::isinstance<MemoryArray>(values); }

MemoryArray view_of_fetched(nb::handle values) { return nb::cast<MemoryArray>(values); }

}  // namespace gpuproc::python
