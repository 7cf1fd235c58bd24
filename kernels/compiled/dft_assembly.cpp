#include "kernels/compiled/dft_assembly.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace gpuproc::compiled {
namespace {

/// Line number n sets the register t<n>. Those of the DFT's inputs are empty.
struct Line {
  std::string text;
  int last_use = 0;
};
using Listing = std::vector<Line>;

/// Stands for a float: arithmetic on it adds a line to its listing. Without one, it is a zero
/// input, which the sums of Terms leave out.
struct Register {
  Listing* listing = nullptr;
  int number = 0;
};

std::string operand(float constant) {
  return fmt::format(", 0f{:08X}", std::bit_cast<std::uint32_t>(constant));
}

/// Spells `value` as an operand of the next line, and notes that line as its last use so far.
std::string operand(Register value) {
  if (value.listing == nullptr) return operand(0);
  (*value.listing)[value.number].last_use = static_cast<int>(value.listing->size());
  return fmt::format(", t{}", value.number);
}

template <class... Rest>
Register apply(const char* instruction, Register first, Rest... rest) {
  if (first.listing == nullptr) return {};
  const Register result{first.listing, static_cast<int>(first.listing->size())};
  const std::string operands = (operand(first) + ... + operand(rest));
  first.listing->push_back({fmt::format("{}.f32 t{}{};\n", instruction, result.number, operands)});
  return result;
}

Register operator-(Register a) { return apply("neg", a); }
Register operator+(Register a, Register b) { return apply("add", a, b); }
Register operator-(Register a, Register b) { return apply("sub", a, b); }
Register operator*(Register a, Register b) { return apply("mul", a, b); }
Register operator*(Register a, float b) {
  return b == 1 ? apply("mov", a) : b == -1 ? -a : apply("mul", a, b);
}
Register multiply_add(Register a, Register b, Register c) { return apply("fma.rn", a, b, c); }
Register multiply_add(Register a, float b, Register c) { return apply("fma.rn", a, b, c); }

template <int N>
void transform_registers(const fused::Input<Register>* inputs, fused::Term<Register>* bins) {
  fused::Input<Register> x[N];
  fused::Term<Register> y[N];
  std::copy_n(inputs, N, x);
  fused::transform(x, y);
  std::copy_n(y, N, bins);
}

/// The lines from `begin` up to `end`, with the registers that live across those two places.
Statement statement_of(const Listing& listing, int begin, int end) {
  Statement made;
  for (int n = 0; n < end; ++n) {
    if (n < begin && listing[n].last_use >= begin) made.inputs.push_back(n);
    if (n >= begin && listing[n].last_use >= end) made.outputs.push_back(n);
  }
  made.text = fmt::format(".reg .f32 t<{}>;\n", end);
  std::size_t place = made.outputs.size();
  for (const int n : made.inputs) made.text += fmt::format("mov.f32 t{}, %{};\n", n, place++);
  for (int n = begin; n < end; ++n) made.text += listing[n].text;
  place = 0;
  for (const int n : made.outputs) made.text += fmt::format("mov.f32 %{}, t{};\n", place++, n);
  return made;
}

std::vector<Dft> dfts_of(const Plan& plan) {
  std::vector<Dft> dfts;
  const auto add = [&](bool taken, Dft dft) {
    if (taken && std::ranges::count(dfts, dft) == 0) dfts.push_back(dft);
  };
  add(true, plan.first_dft());
  for (int pass = 0; pass < plan.passes; ++pass) {
    add(pass == 0 ? plan.chirp : pass < plan.last() || !plan.has_matrix(), plan.later_dft(pass));
  }
  add(plan.chirp, plan.convolving_dft());
  add(plan.split, plan.splitting_dft());
  add(plan.joins(), plan.joining_dft());
  return dfts;
}

/// Only `volatile` keeps it on its side of midway().
std::string source_of(const Statement& statement) {
  if (statement.outputs.empty()) return "";
  return fmt::format("float v{};\nasm volatile(R\"({{\n{}}})\" : \"=f\"(v{}) : \"f\"(v{}));\n",
                     fmt::join(statement.outputs, ", v"), statement.text,
                     fmt::join(statement.outputs, "), \"=f\"(v"),
                     fmt::join(statement.inputs, "), \"f\"(v"));
}

std::string source_of(Dft dft, int early_eighths) {
  const DftAssembly assembly = dft_assembly(dft, early_eighths);
  std::string text;
  for (int i = 0; i < 2 * dft.points; ++i) {
    text += fmt::format("const auto [v{}, v{}] = {}[{}];\n", 2 * i, 2 * i + 1,
                        i < dft.points ? "x" : "factors", i % dft.points);
  }
  text += source_of(assembly.early) + "midway();\n" + source_of(assembly.late);
  for (std::size_t i = 0; i < assembly.bins.size(); i += 2) {
    text += fmt::format("x[{}] = {{v{}, v{}}};\n", i / 2, assembly.bins[i], assembly.bins[i + 1]);
  }
  return text;
}

}  // namespace

DftAssembly dft_assembly(Dft dft, int early_eighths) {
  const int begin = 4 * dft.points;
  Listing listing(begin);
  const auto given = [&](int i) -> Complex<Register> {
    return {{&listing, 2 * i}, {&listing, 2 * i + 1}};
  };
  std::vector<fused::Input<Register>> inputs(dft.points);
  for (int i = 0; i < dft.points; ++i) inputs[i] = {dft.kind(i), given(i), given(dft.points + i)};
  std::vector<fused::Term<Register>> bins(dft.points);
  fused::for_constants<2, kLargestPrime + 1>([&]<int N>(fused::Constant<N> /*points*/) {
    if (N == dft.points) transform_registers<N>(inputs.data(), bins.data());
  });
  const int middle = begin + (static_cast<int>(listing.size()) - begin) * early_eighths / 8;
  DftAssembly made;
  for (const fused::Term<Register>& bin : bins) {
    const auto [re, im] = value_of(bin);
    made.bins.insert(made.bins.end(), {re.number, im.number});
  }
  const auto end = static_cast<int>(listing.size());
  for (const int n : made.bins) listing[n].last_use = end;
  made.early = statement_of(listing, begin, middle);
  made.late = statement_of(listing, middle, end);
  return made;
}

std::string dft_definitions(const Plan& plan) {
  std::string text =
      "template <gpuproc::fused::Dft D, class Midway>\n"
      "void gpuproc::compiled::dft(Complex64 (&x)[D.points], const Complex64 (&factors)[D.points], "
      "const Midway& midway) {\n";
  for (const Dft dft : dfts_of(plan)) {
    text +=
        fmt::format("if constexpr (D == Dft{{{}, {}, {}}}) {{\n{}}} else ", dft.points, dft.plain,
                    dft.zeros, source_of(dft, dft == plan.first_dft() ? plan.early_eighths : 0));
  }
  return text + "static_assert(D.points == 0, \"dfts_of() lacks a DFT\");\n}\n";
}

}  // namespace gpuproc::compiled
