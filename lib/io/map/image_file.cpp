#include "io/map/image_file.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/map/cf_grid.hpp"
#include "io/map/dimensions.hpp"
#include "io/read/read_context.hpp"
#include "io/read/slice.hpp"
#include "io/read/views.hpp"

namespace gpuproc {
namespace {

struct StoredAxis {
  std::string path;
  Dimension dimension = Dimension::unnamed;
  Range part;  ///< What the image takes of it.
  Index size = 0;
  bool is_kept = true;

  [[nodiscard]] std::string name() const { return path.substr(path.rfind('/') + 1); }
  /// A name that all spellings of one dimension share; empty if the dimension has no name.
  [[nodiscard]] std::string meaning() const {
    if (is_spatial()) return dimension == Dimension::row ? "y" : "x";
    return dimension == Dimension::unnamed ? "" : name();
  }
  [[nodiscard]] bool is_spatial() const {
    return dimension == Dimension::row || dimension == Dimension::column;
  }
};

/// How an image is taken from a stored array.
struct ImageView {
  DatasetInfo stored;
  std::vector<StoredAxis> axes;
  bool has_pairs = false;  ///< The last axis that is kept holds I and Q.
  bool is_transposed = false;
  std::optional<Index> band_place;

  /// The axes that are kept, without that of I and Q.
  [[nodiscard]] std::vector<std::size_t> kept() const {
    std::vector<std::size_t> numbers;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (axes[i].is_kept) numbers.push_back(i);
    }
    if (has_pairs) numbers.pop_back();
    if (is_transposed) std::ranges::reverse(numbers);
    return numbers;
  }

  [[nodiscard]] std::string slice() const {
    std::vector<std::string> items;
    items.reserve(axes.size());
    for (const StoredAxis& axis : axes) {
      items.push_back(!axis.is_kept ? std::to_string(axis.part.begin)
                      : axis.part.size() == axis.size
                          ? ":"
                          : fmt::format("{}:{}", axis.part.begin, axis.part.end));
    }
    return "[" + join(items, ",") + "]";
  }

  [[nodiscard]] ImageView at(std::size_t axis, Index index) const {
    ImageView one = *this;
    one.axes[axis].part = {index, index + 1};
    one.axes[axis].is_kept = false;
    return one;
  }

  [[nodiscard]] bool is_cropped() const {
    return std::ranges::any_of(
        axes, [](const StoredAxis& axis) { return axis.is_kept && axis.part.size() < axis.size; });
  }

  [[nodiscard]] DatasetInfo entry(const std::string& path) const {
    DatasetInfo shown = stored;
    shown.path = path;
    shown.shape.clear();
    for (const std::size_t axis : kept()) shown.shape.push_back(axes[axis].part.size());
    if (has_pairs) shown.shape.push_back(2);
    if (path != stored.path) shown.identity.clear();
    return shown;
  }
};

class ImageFile final : public Container {
 public:
  ImageFile(ContainerPtr file, ContextPtr context)
      : file_(std::move(file)), context_(std::move(context)) {
    for (const DatasetInfo& entry : file_->entries()) add(entry);
    for (const auto& [path, view] : views_) {  // Where the images disagree, y comes first.
      if (view.kept().size() == 2 && view.axes[view.kept()[0]].dimension == Dimension::row)
        std::ignore = in_job_order(view);
    }
    for (auto& [path, view] : views_) {
      view = in_job_order(view);
      entries_.push_back(view.entry(path));
    }
    std::ranges::stable_sort(entries_, {}, &DatasetInfo::path);
  }

  [[nodiscard]] const std::filesystem::path& path() const override { return file_->path(); }
  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override { return entries_; }
  void verify_unchanged() const override { file_->verify_unchanged(); }
  [[nodiscard]] std::vector<std::string> texts(const std::string& dataset) const override {
    return file_->texts(dataset);
  }

  [[nodiscard]] std::optional<DatasetInfo> entry(const std::string& dataset) const override {
    const std::optional<ImageView> view = view_at(dataset);
    if (!view) return file_->entry(dataset);
    return view->entry(views_.contains(dataset) ? dataset : view->stored.path + view->slice());
  }

  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions options) const override {
    const std::optional<ImageView> view = view_at(dataset);
    if (!view) return file_->open(dataset, options);
    if (options.complex_pairs && view->kept().size() > 2) refuse_stack(*view);
    const bool is_whole = std::ranges::all_of(view->axes, &StoredAxis::is_kept);
    if (is_whole && !view->is_cropped() && !view->is_transposed) {
      options.complex_pairs &= view->has_pairs || view->kept().size() > 2;
      return file_->open(dataset.substr(0, view->stored.path.size()), options);
    }
    SourcePtr source = file_->open(view->stored.path, {.partly = true});
    source = Slice(view->slice(), source->name(), source->shape(), "").of(source);
    if (!options.partly) source->will_read(1);
    if (view->has_pairs) source = pairs_as_complex(source);
    if (view->is_transposed) source = transposed(source, 1, context_->pool);
    return view->has_pairs && !options.complex_pairs ? complex_as_pairs(source) : source;
  }

  [[nodiscard]] Attributes attributes(const std::string& object) const override {
    const std::optional<ImageView> view = view_at(object);
    if (!view) return file_->attributes(object);
    Attributes said = file_->attributes(view->stored.path);
    if (view->band_place) {
      said.erase("long_name");  // It lists all the bands.
      said["place"] = *view->band_place;
    }
    if (const std::optional<Georeference> place = place_of_crop(*view)) {
      for (const auto& [key, value] : place->attributes()) said[key] = value;
    }
    return said;
  }

  [[nodiscard]] std::vector<std::string> axes_of(const std::string& dataset) const override {
    const std::optional<ImageView> view = view_at(dataset);
    if (!view) return file_->axes_of(dataset);
    std::vector<std::string> paths;
    for (const std::size_t axis : view->kept()) paths.push_back(view->axes[axis].path);
    return paths;
  }

 private:
  static constexpr Index kMostBands = 4096;

  static bool may_hold_images(const DatasetInfo& entry) {
    return entry.encoding && entry.shape.size() >= 2 && element_count(entry.shape) > 0;
  }

  [[nodiscard]] ImageView whole(const DatasetInfo& entry) const {
    ImageView view{entry};
    std::vector<std::string> paths = file_->axes_of(entry.path);
    paths.resize(entry.shape.size());
    for (std::size_t i = 0; i < paths.size(); ++i) {
      view.axes.push_back(
          {paths[i], dimension_of(*file_, paths[i]), {0, entry.shape[i]}, entry.shape[i]});
    }
    return view;
  }

  /// Finds I and Q, and drops spare axes of length 1.
  [[nodiscard]] ImageView arranged(ImageView view) const {
    if (const std::vector<std::size_t> kept = view.kept(); kept.size() > 2) {
      const StoredAxis& last = view.axes[kept.back()];
      view.has_pairs =
          !view.stored.encoding->is_complex() && last.part.size() == 2 &&
          (last.dimension == Dimension::unnamed || last.dimension == Dimension::complex_part);
    }
    ImageView squeezed = view;
    for (const std::size_t number : view.kept()) {
      StoredAxis& axis = squeezed.axes[number];
      if (squeezed.kept().size() > 2 && axis.part.size() == 1 && !axis.is_spatial())
        axis.is_kept = false;
    }
    return squeezed.kept().size() == 2 ? squeezed : view;
  }

  /// Turns an image whose dimensions the job has met in the other order.
  [[nodiscard]] ImageView in_job_order(ImageView view) const {
    const std::vector<std::size_t> kept = view.kept();
    if (kept.size() != 2) return view;
    const std::string first = view.axes[kept[0]].meaning();
    const std::string second = view.axes[kept[1]].meaning();
    if (first.empty() || second.empty() || first == second) return view;
    const std::scoped_lock lock(context_->image_orders_mutex);
    view.is_transposed = context_->image_orders.contains({second, first});
    if (!view.is_transposed) context_->image_orders.emplace(first, second);
    return view;
  }

  void add(const DatasetInfo& entry) {
    // These two hold a matrix for each pixel, however few the pixels are.
    const bool holds_matrices =
        entry.shape.size() == 4 && (entry.path == "/C" || entry.path == "/T");
    if (!may_hold_images(entry) || holds_matrices) return entries_.push_back(entry);
    const ImageView all = whole(entry);
    const auto bands = std::ranges::find_if(all.axes, [](const StoredAxis& axis) {
      return axis.dimension == Dimension::band && axis.size > 1 && axis.size <= kMostBands;
    });
    const std::size_t axis = bands - all.axes.begin();
    if (bands == all.axes.end() || arranged(all.at(axis, 0)).kept().size() != 2) {
      views_.emplace(entry.path, arranged(all));
      return;
    }
    const std::vector<std::string> labels = labels_of(entry.path, *bands);
    for (Index i = 0; i < bands->size; ++i) {
      ImageView band = arranged(all.at(axis, i));
      band.band_place = length_of(views_);
      std::string name = entry.path + "_" + join(split(labels[i], '/'), "_");
      while (views_.contains(name) || file_->entry(name)) name += "_";
      views_.emplace(name, band);
    }
  }

  /// The texts of the axis, or rioxarray's list of the bands' descriptions, or else numbers.
  [[nodiscard]] std::vector<std::string> labels_of(const std::string& dataset,
                                                   const StoredAxis& bands) const {
    std::vector<std::string> labels = file_->texts(bands.path);
    if (length_of(labels) == bands.size) return labels;
    labels = split(text_in(file_->attributes(dataset), "long_name").value_or(""), '\n');
    if (length_of(labels) == bands.size) return labels;
    labels.clear();
    for (Index i = 1; i <= bands.size; ++i) labels.push_back(std::to_string(i));
    return labels;
  }

  /// Nothing for a dataset that is shown as it is stored, and for a slice that is not valid.
  [[nodiscard]] std::optional<ImageView> view_at(const std::string& dataset) const {
    if (const auto listed = views_.find(dataset); listed != views_.end()) return listed->second;
    const std::size_t bracket = slice_start(dataset);
    if (bracket == std::string::npos || bracket <= 1 || file_->entry(dataset)) return std::nullopt;
    const std::optional<DatasetInfo> stored = file_->entry(dataset.substr(0, bracket));
    if (!stored || !may_hold_images(*stored)) return std::nullopt;
    ImageView view = whole(*stored);
    try {
      const Slice slice(dataset.substr(bracket), stored->path, stored->shape, "");
      for (std::size_t i = 0; i < view.axes.size(); ++i) {
        view.axes[i].part = {slice.box().start[i], slice.box().start[i] + slice.box().count[i]};
        view.axes[i].is_kept = std::ranges::count(slice.kept_axes(), i) > 0;
      }
    } catch (const UsageError&) {
      return std::nullopt;  // The caller reports it, since it knows the option's name.
    }
    return in_job_order(arranged(view));
  }

  [[nodiscard]] std::optional<Georeference> place_of_crop(const ImageView& view) const {
    const std::vector<std::size_t> kept = view.kept();
    if (kept.size() != 2 || !view.is_cropped()) return std::nullopt;
    ImageView uncropped = view;
    for (StoredAxis& axis : uncropped.axes) {
      if (axis.is_kept) axis.part = {0, axis.size};
    }
    const auto place = grid_of(*this, view.stored.path + uncropped.slice()).georeference;
    if (!place) return std::nullopt;
    return place->of_blocks({view.axes[kept[0]].part.begin, view.axes[kept[1]].part.begin}, {1, 1});
  }

  /// Refuses several images along a dimension that has a name.
  void refuse_stack(const ImageView& view) const {
    const std::vector<std::size_t> kept = view.kept();
    const auto rank = [&view](std::size_t number) {
      const StoredAxis& axis = view.axes[number];
      if (axis.is_spatial() || axis.dimension == Dimension::unnamed || axis.part.size() == 1)
        return 0;
      return axis.dimension != Dimension::other ? 3 : axis.part.size() == 2 ? 2 : 1;
    };
    const std::size_t number = std::ranges::max(kept, {}, rank);
    if (rank(number) == 0) return;
    const StoredAxis& axis = view.axes[number];
    const auto slice = [&](Index i) {
      return view.stored.path + view.at(number, axis.part.begin + i).slice();
    };
    const bool may_be_parts = rank(number) == 2 && !view.stored.encoding->is_complex();
    throw InputError(
        "{}:{} has {} images along its dimension '{}', but a channel is one image; name one, as in "
        "'{}'{}",
        path().string(), view.stored.path, axis.part.size(), axis.name(), slice(0),
        may_be_parts ? fmt::format(", or if they are I and Q, '{},{}'", slice(0), slice(1)) : "");
  }

  ContainerPtr file_;
  ContextPtr context_;
  std::vector<DatasetInfo> entries_;
  std::map<std::string, ImageView> views_;
};

}  // namespace

ContainerPtr as_images(ContainerPtr file, ContextPtr context) {
  return std::make_shared<ImageFile>(std::move(file), std::move(context));
}

}  // namespace gpuproc
