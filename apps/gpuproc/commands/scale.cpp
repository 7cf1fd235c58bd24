#include "ops/scale/scale.hpp"

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/values.hpp"
#include "ops/scale/checks.hpp"

namespace gpuproc {
namespace {

/// "-1.5", "2+3j", "1e-3j", or "(2-3j)" as Python prints it; "i" may stand for "j".
Factor parse_factor(const std::string& given) {
  std::string text = lower_case(given);
  std::erase(text, ' ');
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  const auto number = [&](const std::string& part) {
    const bool plus = part.starts_with('+') && !part.starts_with("+-");
    if (const std::optional<double> value = parse_real(part.substr(plus ? 1 : 0))) return *value;
    throw UsageError("'{}' is not a finite number such as -1.5 or 2+3j", given);
  };
  if (!text.ends_with('j') && !text.ends_with('i')) return {number(text)};
  text.pop_back();
  std::size_t sign = text.find_last_of("+-");
  if (sign != std::string::npos && sign > 0 && text[sign - 1] == 'e') {
    sign = text.find_last_of("+-", sign - 1);
  }
  if (sign == std::string::npos) sign = 0;
  std::string imaginary = text.substr(sign);
  if (imaginary.empty() || imaginary == "+" || imaginary == "-") imaginary += "1";
  return {sign == 0 ? 0 : number(text.substr(0, sign)), number(imaginary)};
}

/// Axes never count, and scalars only where there is nothing else.
std::string only_array(const Container& file) {
  std::vector<std::string> arrays;
  std::vector<std::string> scalars;
  for (const Entry& entry : file.entries()) {
    // One that cannot be described may be the array meant; opening it then says why it fails.
    if (!entry.problem.empty()) arrays.push_back(entry.path);
    if (!entry.encoding || entry.is_axis) continue;
    (entry.shape.empty() ? scalars : arrays).push_back(entry.path);
  }
  if (arrays.empty()) arrays = scalars;
  if (arrays.size() == 1) return arrays.front();
  throw InputError("{} has {} numeric arrays; name one with --dataset. It holds {}",
                   file.path().string(), arrays.size(), list_datasets(file));
}

class ScaleCommand final : public Processor {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("--factor", "F", factor_, parse_factor,
                    "Required; real or complex: -1.5, 2+3j");
    arguments.text("--dataset", "PATH", dataset_, "Default: the only numeric array in the file");
    arguments.flag("--complex-pairs", read_.complex_pairs, "A last dimension of 2 holds I and Q");
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    if (!factor_) throw UsageError("--factor is required; see gpuproc scale --help");
    const std::string location = dataset_.empty() ? only_array(inputs.main()) : dataset_;
    SourcePtr values = inputs.require({location, "--dataset", location, read_});
    std::string name = values->name().substr(values->name().rfind(":/") + 2);
    return make_scale(std::move(values), std::move(name), *factor_);
  }

 private:
  std::optional<Factor> factor_;
  std::string dataset_;
  ReadOptions read_;
};

const Registration kScale({.name = "scale",
                           .summary = "Multiply an array of any shape by a real or complex number",
                           .example = "gpuproc scale in.h5 out.h5 --factor 2+3j --dataset /echo",
                           .processor = std::make_unique<ScaleCommand>,
                           .checks = scale_checks});

}  // namespace
}  // namespace gpuproc
