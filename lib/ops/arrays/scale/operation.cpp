#include "ops/arrays/scale/scale.hpp"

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

std::string only_array(const Container& file) {
  const std::vector<std::string> arrays = numeric_arrays(file);
  if (arrays.size() == 1) return arrays.front();
  throw InputError("{} has {} numeric arrays; name one with --dataset. It holds {}",
                   file.path().string(), arrays.size(), list_datasets(file));
}

class ScaleTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("factor", "F", factor_, parse_factor,
                "The factor, real or complex, as in -1.5 or 2+3j; required");
    table.input("dataset", "PATH", dataset_,
                "The array; default: the only numeric one in the file");
    table.flag("complex-pairs", read_.complex_pairs, "A last dimension of 2 holds I and Q");
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    if (!factor_)
      throw UsageError(About{"factor"}, "--factor is required; see gpuproc scale --help");
    Input& input = inputs.only();
    const std::string location = dataset_.empty() ? only_array(input.main()) : dataset_;
    SourcePtr values = input.require({location, "--dataset", location, read_});
    dataset_ = input.location_of(values);
    std::string name = values->name();
    const std::size_t colon = name.rfind(":/");
    name = colon == std::string::npos ? dataset_.substr(1) : name.substr(colon + 2);
    return make_scale(std::move(values), std::move(name), *factor_);
  }

 private:
  std::optional<Factor> factor_;
  std::string dataset_;
  ReadOptions read_;
};

}  // namespace

Json spelling_of(Factor factor) {
  return factor.imaginary ? Json(fmt::format("{}{:+}j", factor.real, *factor.imaginary))
                          : Json(factor.real);
}

Operation scale_operation() {
  return {.name = "scale",
          .summary = "Multiply an array of any shape by a real or complex number",
          .example = "gpuproc scale in.h5 out.h5 --factor 2+3j --dataset /echo",
          .make_task = std::make_unique<ScaleTask>};
}

}  // namespace gpuproc
