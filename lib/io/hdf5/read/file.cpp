#include <hdf5_hl.h>

#include "io/container.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/read/dataset_source.hpp"
#include "io/hdf5/read/netcdf_conventions.hpp"
#include "io/hdf5/read/open_file.hpp"
#include "io/hdf5/read/variable_list.hpp"
#include "io/hdf5/types.hpp"
#include "io/read/views.hpp"

namespace gpuproc {
namespace {

class Hdf5File final : public Container {
 public:
  Hdf5File(std::filesystem::path path, ContextPtr context)
      : path_(std::move(path)),
        context_(std::move(context)),
        file_(std::make_shared<hdf5::KeptFile>(path_, context_)),
        variables_(*file_, context_->options.transpose, context_->files) {}

  [[nodiscard]] const std::filesystem::path& path() const override { return path_; }

  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override {
    guarded(path_, [this] {
      if (!entries_.empty()) return;
      for (const hdf5::Variable& variable : variables_.all()) entries_.push_back(variable.entry);
    });
    return entries_;
  }

  [[nodiscard]] std::optional<DatasetInfo> entry(const std::string& dataset) const override {
    const auto variable = guarded(path_, [&] { return variables_.find(dataset); });
    return variable ? std::optional(variable->entry) : std::nullopt;
  }

  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions options) const override {
    const std::string name = path_.string() + ":" + dataset;
    SourcePtr source = guarded(name, [&] {
      const std::optional<hdf5::Variable> variable = variables_.find(dataset);
      if (!variable) throw InputError("{} has no dataset {}", path_.string(), dataset);
      const DatasetInfo& entry = variable->entry;
      if (!entry.problem.empty()) throw InputError("cannot read {}: {}", name, entry.problem);
      if (!entry.encoding) hdf5::refuse_type(name, entry.type);
      if (element_count(entry.shape) == 0) throw InputError("{} is empty", name);
      const std::optional<hdf5::OctaveRange>& range = variable->range;
      if (!range) return open_array(*variable, name, options);
      if (entry.shape[1] > kLongestRange) {
        throw InputError("{} is a range of over {} values", name, kLongestRange);
      }
      return range_source(name, range->base, range->increment, range->limit, entry.shape[1]);
    });
    if (!options.partly) source->will_read(1);
    return source;
  }

  [[nodiscard]] Attributes attributes(const std::string& object) const override {
    return guarded(path_.string() + ":" + object, [&] {
      // A job looks for each of its numbers under several names, on the same few objects.
      if (!attributes_.contains(object)) attributes_.emplace(object, read_attributes(object));
      return attributes_.at(object);
    });
  }

  [[nodiscard]] std::vector<std::string> axes_of(const std::string& dataset) const override {
    return guarded(path_.string() + ":" + dataset, [&] {
      const std::optional<hdf5::Variable> variable = variables_.find(dataset);
      if (!variable || variable->range) return std::vector<std::string>();
      const hdf5::Id id(H5Dopen2(file_->id(), variable->stored_path.c_str(), H5P_DEFAULT));
      std::vector<std::string> axes(variable->entry.shape.size());
      const auto take = [](hid_t /*dataset*/, unsigned /*axis*/, hid_t scale,
                           void* path) -> herr_t {
        std::array<char, 1024> name{};
        H5Iget_name(scale, name.data(), name.size());
        *static_cast<std::string*>(path) = name.data();
        return 1;
      };
      for (unsigned i = 0; i < axes.size() && hdf5::has_attribute(*id, "DIMENSION_LIST"); ++i) {
        H5DSiterate_scales(*id, i, nullptr, take, &axes[i]);
      }
      if (variable->column_major) std::ranges::reverse(axes);
      return axes;
    });
  }

  [[nodiscard]] std::vector<std::string> texts(const std::string& dataset) const override {
    return guarded(path_.string() + ":" + dataset, [&] {
      const std::optional<hdf5::Variable> variable = variables_.find(dataset);
      if (!variable || !variable->entry.problem.empty()) return std::vector<std::string>();
      return hdf5::read_texts(
          *hdf5::Id(H5Dopen2(file_->id(), variable->stored_path.c_str(), H5P_DEFAULT)));
    });
  }

  void verify_unchanged() const override { context_->files.verify_unchanged(); }

 private:
  static constexpr Index kLongestRange = kGiB / 8;  // Like unwritten data, it takes no space.

  template <class Calls>
  static std::invoke_result_t<Calls> guarded(const std::string& name, const Calls& calls) {
    const auto lock = hdf5::lock_library();
    try {
      return calls();
    } catch (const H5::Exception& exception) {
      throw InputError("cannot read {}: {}", name, hdf5::explain(hdf5::last_cause(exception)));
    }
  }

  [[nodiscard]] bool is_shown(const std::string& object) const {
    return std::any_of(entries().begin(), entries().end(), [&](const DatasetInfo& entry) {
      return (entry.path + "/").starts_with(object + "/");
    });
  }

  [[nodiscard]] Attributes read_attributes(const std::string& object) const {
    // The fields of an Octave structure are not stored where they are shown.
    if (H5Oexists_by_name(file_->id(), object.c_str(), H5P_DEFAULT) <= 0 && is_shown(object))
      return {};
    return hdf5::read_attributes(*hdf5::Id(H5Oopen(file_->id(), object.c_str(), H5P_DEFAULT)));
  }

  [[nodiscard]] SourcePtr open_array(const hdf5::Variable& variable, const std::string& name,
                                     ReadOptions options) const {
    const auto dataset = std::make_shared<hdf5::OpenDataset>(
        hdf5::Id(H5Dopen2(file_->id(), variable.stored_path.c_str(), H5P_DEFAULT)), name, context_);
    dataset->column_major = variable.column_major;
    dataset->advancing_axis = options.advancing_axis;
    const StoredArray stored = hdf5::make_source(dataset);
    context_->cache.add_demand(stored.demand, context_->series);
    SourcePtr source = unpacked(stored.source, hdf5::netcdf_packing(*dataset));
    dataset->leave_to(file_, variable.stored_path);
    Index band_rows = stored.band_rows;
    const Shape& shape = dataset->info.shape;
    // Column-major writers interleave I and Q along what they show as the first axis.
    if (options.complex_pairs && ends_in_pairs(*source) && variable.column_major &&
        shape.size() > 2 && shape.front() != 2) {
      source = pairs_as_complex(source);
      band_rows = 1;
    }
    if (variable.column_major) source = transposed(source, band_rows, context_->pool);
    if (options.complex_pairs) return ends_in_pairs(*source) ? pairs_as_complex(source) : source;
    return H5Tget_class(*dataset->type) == H5T_ARRAY ? complex_as_pairs(source) : source;
  }

  std::filesystem::path path_;
  ContextPtr context_;
  std::shared_ptr<hdf5::KeptFile> file_;
  mutable hdf5::VariableList variables_;  // The library's lock guards these three.
  mutable std::vector<DatasetInfo> entries_;
  mutable std::map<std::string, Attributes> attributes_;
};

}  // namespace

ContainerPtr open_hdf5(const std::filesystem::path& path, const ContextPtr& context) {
  context->files.add(path);
  return std::make_shared<Hdf5File>(path, context);
}

ContainerPtr open_hdf5(const std::filesystem::path& path, ThreadPool& pool) {
  return open_hdf5(path, std::make_shared<ReadContext>(pool));
}

}  // namespace gpuproc
