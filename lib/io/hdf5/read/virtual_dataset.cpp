#include <cstring>
#include <map>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/hdf5/read/dataset_source.hpp"
#include "io/hdf5/read/open_file.hpp"
#include "io/hdf5/types.hpp"
#include "io/read/boxes.hpp"
#include "io/read/validity_mask.hpp"

// The library reads a missing, locked or short source as the fill value, without a word. So each
// source is opened and checked here like any other dataset, and where blocks map to blocks it is
// read from here too, in parallel.
namespace gpuproc::hdf5 {
namespace {

constexpr int kDeepest = 8;

struct Mapping {
  SourcePtr source;
  Box from;  // The mapped box of the source.
  Box to;
  Index elements = 0;
};

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// True if every value of `source` is one of `target` too.
bool holds_all(Scalar target, Scalar source) {
  if (is_integer(target) && !is_integer(source)) return false;
  if (is_integer(target) && is_signed_integer(source) && !is_signed_integer(target)) return false;
  return target == source || size_of(target) > size_of(source);
}

class VirtualSource final : public Source {
 public:
  /// If `library` is set, HDF5 itself does the reading. `fill` is empty if the mappings cover
  /// everything.
  VirtualSource(const OpenDataset& dataset, std::vector<Mapping> mappings, SourcePtr library,
                std::vector<std::byte> fill)
      : Source(dataset.info),
        context_(dataset.context),
        mappings_(std::move(mappings)),
        library_(std::move(library)),
        fill_(std::move(fill)),
        gaps_are_nan_(!fill_.empty() && dataset.holes_are_missing()) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (library_) return library_->read(box, type, out);
    Index unmapped = element_count(box.count);
    if (unmapped == 0) return;
    if (gaps_are_nan_) {
      blank({0, unmapped}, size_of(type), out);
    } else if (!fill_.empty()) {
      Decoder(encoding(), type)(fill_.data(), 1, out);
      repeat_element(out, size_of(type), unmapped);
    }
    for (const Mapping& mapping : mappings_) {  // In order: where they overlap, the last one wins.
      if (!box.start.empty() && (mapping.to.start[0] >= box.start[0] + box.count[0] ||
                                 mapping.to.start[0] + mapping.to.count[0] <= box.start[0])) {
        continue;
      }
      const Box part = intersect(mapping.to, box);
      if (element_count(part.count) > 0) read_part(mapping, part, box, type, out);
      unmapped -= element_count(part.count);
    }
    if (fill_.empty() || unmapped <= 0) return;
    const Index bytes = unmapped * encoding().stride;
    context_->holes.did_read(name(), Runs(shape(), box).offset(0), bytes, bytes);
  }

  void prefetch() const override {
    if (!mappings_.empty()) mappings_.front().source->prefetch();
  }

  void will_read(double share) const override {
    context_->holes.will_read(name(), share);
    std::map<const Source*, double> mapped;
    for (const Mapping& mapping : mappings_) {
      mapped[mapping.source.get()] += static_cast<double>(mapping.elements);
    }
    const double unread = (1 - share) * static_cast<double>(element_count(shape()));
    for (const auto& [source, elements] : mapped) {
      if (elements <= unread) continue;
      source->will_read((elements - unread) / static_cast<double>(element_count(source->shape())));
    }
  }

 private:
  /// The two boxes of a mapping differ only by axes of length one.
  static Box in_source(const Mapping& mapping, const Box& part) {
    Box box = mapping.from;
    std::size_t axis = 0;
    for (std::size_t i = 0; i < part.count.size(); ++i) {
      if (mapping.to.count[i] == 1) continue;
      while (mapping.from.count[axis] == 1) ++axis;
      box.start[axis] += part.start[i] - mapping.to.start[i];
      box.count[axis++] = part.count[i];
    }
    return box;
  }

  static void read_part(const Mapping& mapping, const Box& part, const Box& box, ElementType type,
                        std::byte* out) {
    const Index size = size_of(type);
    Box inner = part;
    for (std::size_t axis = 0; axis < box.start.size(); ++axis)
      inner.start[axis] -= box.start[axis];
    if (const Runs runs(box.count, inner); runs.count() == 1) {
      return mapping.source->read(in_source(mapping, part), type, out + runs.offset(0) * size);
    }
    std::vector<std::byte> values;
    for_each_slab(part, 4 * kMiB / size, [&](const Box& slab, Index /*before*/) {
      values.resize(element_count(slab.count) * size);
      mapping.source->read(in_source(mapping, slab), type, values.data());
      for_each_common_run(slab, slab, box, [&](Index from, Index to, Index count) {
        std::memcpy(out + to * size, values.data() + from * size, count * size);
      });
    });
  }

  ContextPtr context_;
  std::vector<Mapping> mappings_;
  SourcePtr library_;
  std::vector<std::byte> fill_;
  bool gaps_are_nan_;
};

/// In a source's name, %b is a block number and %% is a percent sign.
std::string expand(const std::string& pattern, Index block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool escape = pattern[i] == '%' && i + 1 < pattern.size();
    if (escape) ++i;
    name += escape && pattern[i] == 'b' ? std::to_string(block) : pattern.substr(i, 1);
  }
  return name;
}

bool is_unlimited(hid_t selection) {
  if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS ||
      H5Sis_regular_hyperslab(selection) <= 0) {
    return false;
  }
  std::vector<hsize_t> sizes(Index{2} * H5S_MAX_RANK);
  check(H5Sget_regular_hyperslab(selection, nullptr, nullptr, sizes.data(), &sizes[H5S_MAX_RANK]));
  return std::find(sizes.begin(), sizes.end(), H5S_UNLIMITED) != sizes.end();
}

Box bounds_of(hid_t selection, const Shape& whole) {
  if (H5Sget_select_type(selection) == H5S_SEL_ALL) return whole_box(whole);
  std::vector<hsize_t> first(check(H5Sget_simple_extent_ndims(selection)));
  std::vector<hsize_t> last = first;
  check(H5Sget_select_bounds(selection, first.data(), last.data()));
  Box box;
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    box.start.push_back(static_cast<Index>(std::min<hsize_t>(first[axis], kHuge)));
    box.count.push_back(static_cast<Index>(std::min<hsize_t>(last[axis] - first[axis], kHuge)) + 1);
  }
  return box;
}

class Mapper {
 public:
  explicit Mapper(const DatasetPtr& dataset)
      : dataset_(dataset), info_(dataset->info), blocks_(!dataset->is_converted()) {}

  StoredArray open() {
    if (dataset_->depth >= kDeepest) {
      throw InputError("{}: virtual datasets form a loop, or nest over {} deep", info_.name,
                       kDeepest);
    }
    std::size_t count = 0;
    check(H5Pget_virtual_count(*dataset_->storage, &count));
    for (std::size_t i = 0; i < count; ++i) add_mapping(i);
    if (mappings_.empty()) throw InputError("{} is virtual, and has no sources", info_.name);
    if (!blocks_ && !mismatch_.empty()) {
      throw InputError("{} has another type than its source {}", info_.name, mismatch_);
    }
    const Index gaps = element_count(info_.shape) - covered();
    if (gaps > 0 && !blocks_ && dataset_->holes_are_missing()) {
      throw InputError(
          "{}: {} of its {} values have no source, and it has no fill value; if zeros are meant, "
          "pass --allow-sparse",
          info_.name, gaps, element_count(info_.shape));
    }
    if (gaps > 0 &&
        dataset_->context->holes.add(info_.name, dataset_->bytes(), gaps * info_.encoding.stride)) {
      log::warning("{}: {} of its {} values have no source; they read as {}", info_.name, gaps,
                   element_count(info_.shape),
                   dataset_->holes_are_missing() ? "NaN" : "the fill value");
    }
    return {std::make_shared<VirtualSource>(
                *dataset_, std::move(mappings_), blocks_ ? nullptr : library_source(dataset_),
                gaps > 0 ? dataset_->fill_value() : std::vector<std::byte>()),
            demand_};
  }

 private:
  /// Null if it does not exist.
  const StoredArray* find_source(const std::string& file, const std::string& path) {
    const std::string key = file + ":" + path;
    if (const auto known = sources_.find(key); known != sources_.end()) return &known->second;
    std::filesystem::path name = file_name_of(*dataset_->id);
    if (file != ".") {
      std::error_code unknown;
      const std::filesystem::path real = std::filesystem::canonical(name, unknown).parent_path();
      name = find_file(file, "HDF5_VDS_PREFIX", name.parent_path(), {name.parent_path(), "", real});
      if (name.empty()) return nullptr;
      dataset_->context->files.add(name);
    }
    try {
      const Id holder = file == "." ? Id(H5Iget_file_id(*dataset_->id)) : open_file(name);
      const std::string label = name.string() + ":" + (path.starts_with('/') ? "" : "/") + path;
      if (H5Lexists(*holder, path.c_str(), H5P_DEFAULT) <= 0) return nullptr;
      return &sources_.emplace(key, open_source(*holder, path, label)).first->second;
    } catch (const H5::Exception& exception) {
      throw InputError("{}: its source {} cannot be read: {}", info_.name, key,
                       explain(last_cause(exception)));
    } catch (const InputError& error) {
      if (dataset_->depth > 0) throw;
      throw InputError("{} is virtual, and a source is unusable: {}", info_.name, error.what());
    }
  }

  StoredArray open_source(hid_t file, const std::string& path, const std::string& label) {
    const auto source = std::make_shared<OpenDataset>(Id(H5Dopen2(file, path.c_str(), H5P_DEFAULT)),
                                                      label, dataset_->context);
    source->depth = dataset_->depth + 1;
    source->column_major = dataset_->column_major;
    const Encoding& encoding = source->info.encoding;
    if (encoding.is_complex() != info_.encoding.is_complex()) {
      throw InputError("{} is {}, not {}", label, to_string(encoding), to_string(info_.encoding));
    }
    // The source's values are rounded or clipped to the type of a narrower virtual dataset, as
    // other readers do.
    if (!holds_all(info_.encoding.scalar, encoding.scalar)) {
      source->convert_to(*component_of(*dataset_->type));
    }
    if (encoding.is_complex() && H5Tequal(*source->type, *dataset_->type) <= 0) mismatch_ = label;
    const std::filesystem::path name = file_name_of(*source->id);
    if (name != file_name_of(*dataset_->id)) dataset_->context->files.add(name);
    return make_source(source);
  }

  const StoredArray& require_source(const std::string& file, const std::string& path) {
    if (const StoredArray* source = find_source(file, path)) return *source;
    throw InputError("{} is virtual, and its source {}:{} is missing", info_.name, file, path);
  }

  /// The dataset grows with its sources, which may be a numbered series.
  void add_unlimited(const std::string& file, const std::string& path) {
    blocks_ = false;
    const bool series = expand(file + "/" + path, 0) != expand(file + "/" + path, 1);
    const auto exists = [&](Index block) {
      return find_source(expand(file, block), expand(path, block)) != nullptr;
    };
    for (Index block = 0; block == 0 || (series && (exists(block) || exists(block + 1))); ++block) {
      const SourcePtr source = require_source(expand(file, block), expand(path, block)).source;
      mappings_.push_back({source, {}, {}, element_count(source->shape())});
    }
  }

  void add_mapping(std::size_t i) {
    const hid_t storage = *dataset_->storage;
    const std::string file = text_from([&](char* text, std::size_t size) {
      return H5Pget_virtual_filename(storage, i, text, size);
    });
    const std::string path = text_from([&](char* text, std::size_t size) {
      return H5Pget_virtual_dsetname(storage, i, text, size);
    });
    const Id to(H5Pget_virtual_vspace(storage, i));
    if (is_unlimited(*to)) return add_unlimited(file, path);
    const Index elements = check(H5Sget_select_npoints(*to));
    if (elements == 0) return;
    const StoredArray& source = require_source(expand(file, 0), expand(path, 0));
    const Shape& shape = source.source->shape();
    const Id from(H5Pget_virtual_srcspace(storage, i));
    const Mapping& mapping = mappings_.emplace_back(
        Mapping{source.source, bounds_of(*from, shape), bounds_of(*to, info_.shape), elements});
    const bool all = H5Sget_select_type(*from) == H5S_SEL_ALL;
    if (mapping.from.count.size() != shape.size() || (all && element_count(shape) != elements) ||
        intersect(mapping.from, whole_box(shape)).count != mapping.from.count) {
      throw InputError("{} is virtual, and its source {} has the shape {}, which does not fit",
                       info_.name, source.source->name(), to_string(shape));
    }
    blocks_ = blocks_ && element_count(mapping.to.count) == elements &&
              squeezed(mapping.from.count) == squeezed(mapping.to.count);
    if (!info_.shape.empty()) add_demand(source.demand, mapping.to.count);
  }

  /// Sources that lie side by side are read at the same time.
  void add_demand(const CacheDemand& demand, Shape part) {
    const std::size_t axis = dataset_->column_major ? part.size() - 1 : 0;
    part[axis] = info_.shape[axis];
    const Index abreast = divide_up(element_count(info_.shape), element_count(part));
    demand_.can_bypass =
        (demand_.total == 0 || demand_.can_bypass) && (demand.total == 0 || demand.can_bypass);
    demand_.chunk = std::max(demand_.chunk, demand.chunk);
    demand_.band = std::max(demand_.band, capped_product(demand.band, abreast));
    demand_.total = std::min(kHuge, demand_.total + demand.total);
  }

  /// How many elements have a source: exact for blocks, which may overlap, and else an upper bound.
  [[nodiscard]] Index covered() const {
    if (!blocks_ || info_.shape.empty()) {
      Index sum = 0;
      for (const Mapping& mapping : mappings_) sum = std::min(kHuge, sum + mapping.elements);
      return sum;
    }
    H5::DataSpace all = make_space(info_.shape);
    all.selectNone();
    for (const Mapping& mapping : mappings_) {
      select_in(all, intersect(mapping.to, whole_box(info_.shape)), H5S_SELECT_OR);
    }
    return all.getSelectNpoints();
  }

  DatasetPtr dataset_;
  const ArrayInfo& info_;
  std::map<std::string, StoredArray> sources_;
  std::vector<Mapping> mappings_;
  CacheDemand demand_;
  bool blocks_;
  std::string mismatch_;  // A source whose members the library would not match by name.
};

}  // namespace

StoredArray open_virtual(const DatasetPtr& dataset) { return Mapper(dataset).open(); }

}  // namespace gpuproc::hdf5
