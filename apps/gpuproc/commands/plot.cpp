#include "plot/plot.hpp"

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/values.hpp"
#include "core/log.hpp"

namespace gpuproc {
namespace {

Interval parse_limits(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() != 2) throw UsageError("'{}' is not LO:HI", text);
  const Interval limits{values::real(ends[0]), values::real(ends[1])};
  if (limits.low >= limits.high) throw UsageError("LO must be below HI in '{}'", text);
  return limits;
}

class PlotCommand final : public Tool {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("FILE", input_, "An output of gpuproc: HDF5, or a PolSARpro directory");
    arguments.required("OUT.png", png_, "The picture");
    arguments.text("--dataset", "NAME", options_.dataset, "Draw this array");
    arguments.value("--product", "NAME", options_.product,
                    values::one_of<std::string>({{"haalpha", "haalpha"},
                                                 {"freeman", "freeman"},
                                                 {"yamaguchi", "yamaguchi"},
                                                 {"pauli", "pauli"}}),
                    "Draw this decomposition: haalpha, freeman, yamaguchi or pauli");
    arguments.exclude_each_other("--dataset", "--product");
    arguments.value("--period", "N", options_.period, values::position,
                    "Just this period, pulse or layer, from 0; default: all");
    arguments.value("--scale", "db|linear", options_.decibels,
                    values::one_of<bool>({{"db", true}, {"linear", false}}),
                    "Default: dB for powers and complex values");
    arguments.value("--limits", "LO:HI", options_.limits, parse_limits,
                    "The ends of the colour bar, in its unit");
    arguments.text("--title", "TEXT", options_.title, "Default: the kind of picture");
    arguments.flag("--overwrite", overwrite_, "Replace an existing OUT.png");
    arguments.flag("--json", json_, "Print one JSON object");
    arguments.flag("-q,--quiet", quiet_, "Log only warnings and errors");
  }

  int run() override {
    if (quiet_) log::set_level(log::Level::warning);
    ThreadPool pool(usable_cpus());
    Inputs inputs(input_, pool);
    refuse_input_as_output(inputs);
    StagedPath staged(png_, {.overwrite = overwrite_});
    draw_picture(inputs, staged.temporary(), options_);
    refuse_input_as_output(inputs);  // By now the files that FILE refers to are known too.
    inputs.verify_unchanged();
    staged.publish();
    log::info("wrote {}", png_);
    const Json report = Json::Object{{"status", "ok"}, {"input", input_}, {"output", png_}};
    if (json_) print_line(report.text());
    return 0;
  }

 private:
  void refuse_input_as_output(const Inputs& inputs) const {
    if (inputs.includes(png_)) throw OutputError("{} is an input; choose another output", png_);
  }

  std::string input_;
  std::string png_;
  PlotOptions options_;
  bool overwrite_ = false;
  bool json_ = false;
  bool quiet_ = false;
};

const Registration kPlot({.name = "plot",
                          .summary = "Draw the natural picture of any output as a PNG",
                          .example = "gpuproc plot spectrum.h5 map.png --limits 0:30",
                          .tool = std::make_unique<PlotCommand>});

}  // namespace
}  // namespace gpuproc
