#include "plot/plot.hpp"

#include "core/error.hpp"
#include "plot/cairo.hpp"
#include "plot/pictures.hpp"
#include "plot/series_layers.hpp"

namespace gpuproc::plot {
namespace {

bool may_be_bands(const Picture& picture) {
  return std::holds_alternative<SeriesImage>(picture.content) ||
         std::holds_alternative<ClassMap>(picture.content);
}

bool suits(const Picture& picture, const Subject& subject) {
  const auto* composite = std::get_if<Composite>(&picture.content);
  const Index order = composite == nullptr ? 0 : composite->matrix_order;
  return std::ranges::all_of(picture.needs, [&](const std::string& name) {
    const DatasetInfo* found = subject.find(name);
    if (found == nullptr) return may_be_bands(picture) && !bands_of(subject, name).empty();
    if (std::holds_alternative<SeriesImage>(picture.content)) return found->shape.size() == 3;
    if (order == 0) return true;
    return found->shape.size() == 4 && found->shape[2] == order && found->shape[3] == order;
  });
}

Figure draw(const Subject& subject, const Picture& picture) {
  if (const auto* single = std::get_if<SingleDataset>(&picture.content)) {
    return draw_dataset(subject, single->name);
  }
  if (const auto* profiles = std::get_if<LagProfiles>(&picture.content)) {
    return draw_lag_profiles(subject, *profiles);
  }
  if (const auto* points = std::get_if<Points>(&picture.content))
    return draw_points(subject, *points);
  if (const auto* image = std::get_if<SeriesImage>(&picture.content))
    return draw_series_image(subject, *image);
  if (const auto* map = std::get_if<ClassMap>(&picture.content))
    return draw_class_map(subject, *map);
  if (subject.options().period.value_or(0) != 0) {
    throw UsageError(About{"period"}, "--period: a polarimetric scene has no periods");
  }
  const auto* composite = std::get_if<Composite>(&picture.content);
  return composite != nullptr
             ? draw_composite(subject, *composite)
             : draw_h_alpha_plane(subject, std::get<EntropyAlphaPlane>(picture.content));
}

/// If none of the product's pictures suits, the first says which dataset is missing.
Figure draw_product(const Subject& subject, const std::string& product) {
  const Picture* first = nullptr;
  for (const Picture& picture : subject.hints().pictures) {
    if (picture.product != product) continue;
    if (suits(picture, subject)) return draw(subject, picture);
    if (first == nullptr) first = &picture;
  }
  if (first == nullptr) throw subject.error("has no picture of " + product);
  return draw(subject, *first);
}

/// A dataset of matrices is drawn as their composite, and one of classes with their key.
Figure draw_named(const Subject& subject, const std::string& name) {
  for (const Picture& picture : subject.hints().pictures) {
    const auto* composite = std::get_if<Composite>(&picture.content);
    if ((may_be_bands(picture) || (composite != nullptr && composite->matrix_order > 0)) &&
        picture.needs == std::vector{name} && suits(picture, subject)) {
      return draw(subject, picture);
    }
  }
  return draw_dataset(subject, name);
}

Figure draw_natural(const Subject& subject) {
  for (const Picture& picture : subject.hints().pictures) {
    if (suits(picture, subject)) return draw(subject, picture);
  }
  const std::vector<std::string> arrays = numeric_arrays(subject.file());
  if (arrays.size() == 1) return draw_dataset(subject, arrays.front().substr(1));
  throw subject.error("has no natural picture; name an array with --dataset");
}

Figure draw_as_asked(const Subject& subject) {
  const PlotOptions& options = subject.options();
  if (!options.product.empty()) return draw_product(subject, options.product);
  if (!options.dataset.empty()) return draw_named(subject, subject.resolve(options.dataset));
  return draw_natural(subject);
}

}  // namespace
}  // namespace gpuproc::plot

void gpuproc::prepare_drawing() { plot::cairo_library(); }

void gpuproc::draw_picture(const Container& output, const plot::Hints& hints,
                           const PlotOptions& options, const std::filesystem::path& png,
                           ThreadPool& pool) {
  plot::draw_as_asked(plot::Subject(output, hints, options, pool)).save(png);
}
