#include "plot/plot.hpp"

#include "core/error.hpp"
#include "plot/pictures.hpp"

namespace gpuproc {
namespace {

using plot::Figure;
using plot::Subject;

Figure draw_product(const Subject& subject, const std::string& product) {
  if (subject.options().period.value_or(0) != 0) {
    throw UsageError("--period: a polarimetric scene has no periods");
  }
  if (product == "haalpha") return plot::draw_h_alpha_plane(subject);
  if (product == "pauli" && plot::holds_matrix(subject)) return plot::draw_matrix(subject);
  return plot::draw_powers(subject, product);
}

std::optional<std::string> natural_product(const Subject& subject) {
  if (subject.has("entropy") && subject.has("alpha")) return "haalpha";
  for (std::string product : {"yamaguchi", "freeman", "pauli"}) {
    if (subject.has(product + "_double")) return product;
  }
  if (plot::holds_matrix(subject)) return "pauli";
  return std::nullopt;
}

std::string natural_dataset(const Subject& subject) {
  for (const char* name : {"peak_power", "snr", "power", "S", "span", "M"}) {
    if (subject.has(name)) return name;
  }
  std::vector<std::string> arrays;
  for (const Entry& entry : subject.entries()) {
    const bool counts = !entry.shape.empty() || subject.command() == "scale";
    if (entry.encoding && !entry.is_axis && counts) arrays.push_back(entry.path.substr(1));
  }
  if (arrays.size() == 1) return arrays.front();
  throw subject.error("has no natural picture; name an array with --dataset");
}

Figure draw(const Subject& subject) {
  const PlotOptions& options = subject.options();
  if (!options.product.empty()) return draw_product(subject, options.product);
  if (!options.dataset.empty()) {
    const std::string name = subject.resolve(options.dataset);
    const bool matrix = (name == "C" || name == "T") && subject.open(name)->shape().size() == 4;
    return matrix ? draw_product(subject, "pauli") : plot::draw_dataset(subject, name);
  }
  // What `scale` wrote may bear any name, without the datasets that go with it.
  const auto product = subject.command() == "scale" ? std::nullopt : natural_product(subject);
  return product ? draw_product(subject, *product)
                 : plot::draw_dataset(subject, natural_dataset(subject));
}

}  // namespace

void draw_picture(Inputs& output, const std::filesystem::path& png, const PlotOptions& options) {
  draw(Subject(output, options)).save(png);
}

void draw_picture(const std::filesystem::path& output, const std::filesystem::path& png,
                  ThreadPool& pool) {
  Inputs inputs(output, pool);
  draw_picture(inputs, png, {});
}

}  // namespace gpuproc
