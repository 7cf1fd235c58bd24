#include "job/picture.hpp"

#include "core/log.hpp"
#include "io/publish/staged_path.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {
namespace {

plot::Interval parse_limits(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() != 2) throw UsageError("'{}' is not LO:HI", text);
  const plot::Interval limits{values::real(ends[0]), values::real(ends[1])};
  if (limits.low >= limits.high) throw UsageError("LO must be below HI in '{}'", text);
  return limits;
}

plot::Hints hints_of_all() {
  plot::Hints all;
  for (const Operation& operation : catalogue()) {
    const plot::Hints& hints = operation.pictures;
    std::ranges::copy(hints.pictures, std::back_inserter(all.pictures));
    std::ranges::copy(hints.quantities, std::back_inserter(all.quantities));
    std::ranges::copy(hints.axes, std::back_inserter(all.axes));
    if (!all.detections) all.detections = hints.detections;
  }
  return all;
}

}  // namespace

void declare_plot_options(OptionTable& table, PlotOptions& options) {
  std::vector<std::pair<std::string, std::string>> products;
  for (const plot::Picture& picture : hints_of_all().pictures) {
    const std::pair product(picture.product, picture.product);
    if (!product.first.empty() && std::ranges::count(products, product) == 0)
      products.push_back(product);
  }
  table.text("dataset", "NAME", options.dataset, "Draw this array");
  Option& product = table.choice("product", options.product, products, "");
  product.help = "Draw this product: " + join(product.choices, ", ");
  product.placeholder = "NAME";
  product.excludes = {"dataset"};
  table.value("period", "N", options.period, values::position,
              "Just this period, pulse or layer, from 0; default: all");
  table.choice<bool>("scale", options.decibels, {{"db", true}, {"linear", false}},
                     "Default: dB for powers and complex values");
  table
      .add({"limits", Option::Kind::value, "LO:HI", "The ends of the colour bar, in its unit",
            [&options](const std::string& text) { options.limits = parse_limits(text); }})
      .type = Option::Type::interval;
  table.text("title", "TEXT", options.title, "Default: the kind of picture");
}

void draw_output(const Container& output, const PlotOptions& options,
                 const std::filesystem::path& png, ThreadPool& pool) {
  const Operation* maker = maker_of(output.attributes("/"));
  const bool own_hints = maker != nullptr && options.product.empty();
  draw_picture(output, own_hints ? maker->pictures : hints_of_all(), options, png, pool);
}

void plot_file(const std::filesystem::path& file, const PlotOptions& options,
               const std::filesystem::path& png, bool overwrite) {
  ThreadPool pool(usable_cpus());
  Inputs inputs({{file}}, pool);
  inputs.refuse_as_output(png);
  StagedPath staged(png, {.overwrite = overwrite});
  draw_output(inputs.only().main(), options, staged.temporary(), pool);
  inputs.refuse_as_output(png);  // By now the files that `file` refers to are known too.
  inputs.verify_unchanged();
  staged.publish();
  log::info("wrote {}", png.string());
}

}  // namespace gpuproc
