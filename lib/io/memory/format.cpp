#include <cstring>

#include "core/pages.hpp"
#include "core/text.hpp"
#include "core/uncached.hpp"
#include "io/block_runs.hpp"
#include "io/map/dimensions.hpp"
#include "io/map/georeference.hpp"
#include "io/memory/array_set.hpp"
#include "io/memory/fetched_source.hpp"
#include "io/publish/draft.hpp"
#include "io/read/read_context.hpp"
#include "io/read/views.hpp"

namespace gpuproc {
namespace {

std::string without_slash(const std::string& name) {
  return name.substr(name.starts_with('/') ? 1 : 0);
}

std::string full_name(const Place& place, const std::string& dataset) {
  return place.path.string() + ":/" + without_slash(dataset);
}

const MemoryArray& array_at(const Place& place, const std::string& dataset) {
  const std::string name = full_name(place, dataset);
  const auto found = place.arrays->arrays.find(without_slash(dataset));
  if (found == place.arrays->arrays.end()) throw InputError("there is no array {}", name);
  if (element_count(found->second.shape) == 0) throw InputError("{} is empty", name);
  return found->second;
}

SourcePtr source_at(const Place& place, const std::string& dataset, ThreadPool& pool) {
  const std::string name = full_name(place, dataset);
  const MemoryArray& array = array_at(place, dataset);
  const std::shared_ptr<const void> data(place.arrays, array.data);
  const Shape& strides = array.strides;
  if (array.on_device) {
    return place.arrays->device->source({name, array.shape, array.encoding}, data, strides);
  }
  if (strides.size() > 1 && strides.front() != 0 &&
      std::abs(strides.front()) < std::abs(strides.back())) {
    // Fortran's order is read along the columns, and turned in tiles.
    return transposed(memory_source({name, reversed(array.shape), array.encoding}, data,
                                    reversed(strides), &pool),
                      1, pool);
  }
  return memory_source({name, array.shape, array.encoding}, data, strides, &pool);
}

Attributes attributes_at(const Place& place, const std::string& object) {
  if (object == "/") return place.arrays->attributes;
  const auto found = place.arrays->arrays.find(without_slash(object));
  if (found != place.arrays->arrays.end()) return found->second.attributes;
  const auto group = place.arrays->group_attributes.find(without_slash(object));
  return group == place.arrays->group_attributes.end() ? Attributes() : group->second;
}

class MemoryContainer final : public Container {
 public:
  MemoryContainer(Place place, ContextPtr context)
      : place_(std::move(place)), context_(std::move(context)) {
    for (const auto& [name, array] : place_.arrays->arrays) {
      Shape shape = array.shape;
      if (context_->options.transpose) std::ranges::reverse(shape);
      entries_.push_back({.path = "/" + name,
                          .shape = shape,
                          .type = to_string(array.encoding),
                          .encoding = array.encoding,
                          .is_axis = array.is_axis});
    }
  }

  [[nodiscard]] const std::filesystem::path& path() const override { return place_.path; }
  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override { return entries_; }
  [[nodiscard]] Attributes attributes(const std::string& object) const override {
    return attributes_at(place_, object);
  }

  [[nodiscard]] std::vector<std::string> axes_of(const std::string& dataset) const override {
    const auto found = place_.arrays->arrays.find(without_slash(dataset));
    std::vector<std::string> axes;
    if (found == place_.arrays->arrays.end()) return axes;
    for (const std::string& axis : found->second.axes)
      axes.push_back(axis.empty() ? "" : "/" + axis);
    if (context_->options.transpose) std::ranges::reverse(axes);
    return axes;
  }

  /// Arrays in memory hold only numbers, so an axis of texts has them in an attribute, a line each.
  [[nodiscard]] std::vector<std::string> texts(const std::string& dataset) const override {
    const std::optional<std::string> labels = text_in(attributes(dataset), "labels");
    return labels ? split(*labels, '\n') : std::vector<std::string>();
  }

  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions options) const override {
    const MemoryArray& array = array_at(place_, dataset);
    SourcePtr source = unpacked(array.fetched ? open_fetched(dataset, array, options)
                                              : source_at(place_, dataset, context_->pool),
                                array.packed);
    if (context_->options.transpose && source->shape().size() > 1) {
      source = transposed(source, 1, context_->pool);
    }
    return options.complex_pairs && ends_in_pairs(*source) ? pairs_as_complex(source) : source;
  }

 private:
  /// All views of an array share one source, as a chunk may hold several bands.
  [[nodiscard]] SourcePtr open_fetched(const std::string& dataset, const MemoryArray& array,
                                       ReadOptions options) const {
    const std::scoped_lock lock(mutex_);
    SourcePtr& source = fetched_[without_slash(dataset)];
    if (!source) {
      source = fetched_source({full_name(place_, dataset), array.shape, array.encoding},
                              array.fetched.value(), advancing_axis(array, options), *context_);
    }
    if (!options.partly) source->will_read(1);
    return source;
  }

  /// A job goes through pulses in turn wherever they are, and through all bands at once.
  [[nodiscard]] std::size_t advancing_axis(const MemoryArray& array, ReadOptions options) const {
    const std::size_t last = array.shape.size() - 1;
    std::size_t axis = std::min(options.advancing_axis, last);
    if (context_->options.transpose) return last - axis;
    for (const char* name : {"period", "pulse"}) {
      for (std::size_t i = 0; i < array.axes.size(); ++i) {
        if (split(array.axes[i], '/').back() == name) return i;
      }
    }
    const auto is_band = [&](std::size_t i) {
      return i < array.axes.size() && dimension_of(*this, "/" + array.axes[i]) == Dimension::band;
    };
    while (axis < last && (array.shape[axis] == 1 || is_band(axis))) ++axis;
    return axis;
  }

  Place place_;
  ContextPtr context_;
  std::vector<DatasetInfo> entries_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, SourcePtr> fetched_;
};

MemoryArray::Values zeros(ElementType type, Index count) {
  if (count == kHuge) throw std::bad_alloc();
  if (type == ElementType::float32) return std::vector<float>(count);
  if (type == ElementType::float64) return std::vector<double>(count);
  if (type == ElementType::complex64) return std::vector<std::complex<float>>(count);
  if (type == ElementType::complex128) return std::vector<std::complex<double>>(count);
  if (type == ElementType::uint8) return std::vector<std::uint8_t>(count);
  return std::vector<Index>(count);
}

class MemorySink final : public Sink {
 public:
  /// Adds `layout` to `set`. Axes that it has already are shared.
  MemorySink(ArraySet& set, Layout layout, ThreadPool& pool)
      : set_(set), layout_(std::move(layout)), pool_(pool) {
    set.attributes.insert(layout_.attributes.begin(), layout_.attributes.end());
    for (const Dataset& dataset : layout_.datasets) {
      // A vector beside other datasets is a count or a table's column, for the host to look at.
      const bool is_all = set.arrays.empty() && layout_.datasets.size() == 1;
      on_device_.push_back(set.device && (dataset.axes.size() > 1 || is_all));
      starts_.push_back(add(dataset, layout_.shape(dataset), on_device_.back()));
    }
    for (const Axis& axis : layout_.axes) {
      if (axis.value && !set.arrays.contains(axis.name)) add_coordinates(axis);
    }
    if (const auto georeference = Georeference::in(layout_.attributes)) {
      add({kGridMapping, ElementType::int64, {}, georeference->mapping_attributes()}, {});
    }
  }

  void write(const Block& block, const std::byte* data) override {
    const Index size = size_of(layout_.datasets.at(block.dataset).type);
    for_each_run(layout_, block, data, [&](Range run, const std::byte* values) {
      std::byte* to = starts_[block.dataset] + run.begin * size;
      if (on_device_[block.dataset]) return set_.device->upload(to, values, run.size() * size);
      pool_.for_each_piece(run.size() * size, 128 * kKiB, [&](Range part) {
        copy_past_caches(to + part.begin, values + part.begin, part.size());
      });
    });
  }

  [[nodiscard]] Delivery delivery(Index dataset) const override {
    return {!on_device_[dataset], on_device_[dataset]};
  }

  void write_on_device(const Block& block, const std::byte* data, Stream& stream) override {
    const Dataset& dataset = layout_.datasets.at(block.dataset);
    const Index size = size_of(dataset.type);
    const Index pitch = layout_.entry_length(dataset) * size;
    set_.device->copy(
        starts_[block.dataset] + block.entries.begin * pitch + block.columns.begin * size, pitch,
        data, {block.entries.size(), block.columns.size() * size}, stream);
  }

 private:
  std::byte* add(const Dataset& dataset, const Shape& shape, bool on_device = false) {
    MemoryArray& array = set_.arrays[dataset.name];
    const Index bytes = capped_product(element_count(shape), size_of(dataset.type));
    const bool in_pages = set_.allocate || on_device;
    array = {.shape = shape,
             .encoding = native_encoding(dataset.type),
             .owned = zeros(dataset.type, in_pages ? 0 : element_count(shape)),
             .axes = dataset.axes,
             .attributes = dataset.attributes,
             .on_device = on_device};
    void* start = std::visit([](auto& values) -> void* { return values.data(); }, array.owned);
    if (in_pages) {
      array.pages = on_device ? set_.device->allocate(bytes) : allocate_on_host(bytes);
      start = array.pages.get();
    }
    array.data = start;
    return static_cast<std::byte*>(start);
  }

  [[nodiscard]] std::shared_ptr<void> allocate_on_host(Index bytes) const {
    if (bytes < 256 * kKiB) return std::make_shared<Complex128[]>(bytes / sizeof(Complex128) + 1);
    std::shared_ptr<void> pages = set_.allocate(bytes);
    touch_pages(static_cast<std::byte*>(pages.get()), bytes, pool_);
    return pages;
  }

  void add_coordinates(const Axis& axis) {
    std::byte* start = add({axis.name, axis.type, {axis.name}, axis.attributes}, {axis.size});
    set_.arrays[axis.name].is_axis = true;
    for (Index i = 0; i < axis.size; ++i) {
      if (axis.type == ElementType::int64) {
        reinterpret_cast<Index*>(start)[i] = static_cast<Index>(axis.value(i));
      } else {
        reinterpret_cast<double*>(start)[i] = axis.value(i);
      }
    }
  }

  ArraySet& set_;
  Layout layout_;
  ThreadPool& pool_;
  std::vector<std::byte*> starts_;
  std::vector<bool> on_device_;
};

class WrittenArrays final : public WrittenOutput {
 public:
  WrittenArrays(Place place, ThreadPool& pool) : place_(std::move(place)), pool_(pool) {}

  SourcePtr open(const std::string& name) override { return source_at(place_, name, pool_); }
  Attributes attributes(const std::string& name) override { return attributes_at(place_, name); }
  std::unique_ptr<Sink> add(const Layout& layout) override {
    return std::make_unique<MemorySink>(*place_.arrays, layout, pool_);
  }

 private:
  Place place_;
  ThreadPool& pool_;
};

}  // namespace

const Format formats::kMemory{
    .name = "memory",
    .recognises = [](const Place& place) { return place.in_memory(); },
    .for_each_file = [](const std::filesystem::path& /*path*/, const FileVisitor& /*visit*/) {},
    .open = [](const Place& place, const ContextPtr& context) -> ContainerPtr {
      return std::make_shared<MemoryContainer>(place, context);
    },
    .create = [](const Draft& draft, const Layout& layout) -> std::unique_ptr<Sink> {
      return std::make_unique<MemorySink>(*draft.place().arrays, layout, draft.pool());
    },
    .reopen = [](const Draft& draft) -> std::unique_ptr<WrittenOutput> {
      return std::make_unique<WrittenArrays>(draft.place(), draft.pool());
    }};

}  // namespace gpuproc
