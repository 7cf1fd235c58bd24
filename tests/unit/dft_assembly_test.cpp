#include "kernels/compiled/dft_assembly.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <map>
#include <sstream>

#include "selftest/check.hpp"

namespace gpuproc::compiled {
namespace {

using Registers = std::map<std::string, float>;

/// Does what a GPU would. An unknown instruction or an unset register throws.
void interpret(const std::string& text, Registers& registers) {
  std::istringstream lines(text.substr(text.find('\n') + 1));
  for (std::string line; std::getline(lines, line);) {
    std::erase_if(line, [](char letter) { return letter == ',' || letter == ';'; });
    std::istringstream words(line);
    std::string instruction;
    std::string result;
    words >> instruction >> result;
    std::array<float, 3> operands{};
    float* operand = operands.data();
    for (std::string word; words >> word; ++operand) {
      *operand = word.starts_with("0f") ? std::bit_cast<float>(static_cast<std::uint32_t>(
                                              std::stoul(word.substr(2), nullptr, 16)))
                                        : registers.at(word);
    }
    const auto [a, b, c] = operands;
    const Registers outcomes{{"mov.f32", a},     {"neg.f32", -a},
                             {"add.f32", a + b}, {"sub.f32", a - b},
                             {"mul.f32", a * b}, {"fma.rn.f32", std::fma(a, b, c)}};
    registers[result] = outcomes.at(instruction);
  }
}

void run(const Statement& statement, std::map<int, float>& floats) {
  const auto operand = [](std::size_t place) { return "%" + std::to_string(place); };
  Registers registers;
  std::size_t place = statement.outputs.size();
  for (const int n : statement.inputs) registers[operand(place++)] = floats.at(n);
  interpret(statement.text, registers);
  place = 0;
  for (const int n : statement.outputs) floats[n] = registers.at(operand(place++));
}

double error_against_the_definition(Dft dft, int early_eighths) {
  const int n = dft.points;
  const std::vector<Complex64> values = random_samples(Index{2} * n, n);
  std::map<int, float> floats;
  for (int i = 0; i < 2 * n; ++i) {
    const bool unused = i % n >= dft.zeros || (i >= n && i % n < dft.plain);
    floats[2 * i] = unused ? NAN : values[i].re;
    floats[2 * i + 1] = unused ? NAN : values[i].im;
  }
  const DftAssembly assembly = dft_assembly(dft, early_eighths);
  run(assembly.early, floats);
  run(assembly.late, floats);
  RelativeError error;
  for (int k = 0; k < n; ++k) {
    Exact sum = 0;
    for (int j = 0; j < dft.zeros; ++j) {
      sum += exact(values[j]) * (j < dft.plain ? 1 : exact(values[n + j])) *
             std::polar(1.0, -2 * fused::kPi * j * k / n);
    }
    error.add({floats.at(assembly.bins[Index{2} * k]), floats.at(assembly.bins[Index{2} * k + 1])},
              sum);
  }
  return error.value();
}

TEST(DftAssembly, EveryLengthIsRightWithFactorsAndZeros) {
  int count = 0;
  for (int n = 2; n <= kLargestPrime; ++n) {
    for (const Dft dft : {Dft{n, 0, n}, Dft{n, 1, n}, Dft{n, n, n}, Dft{n, 0, 1},
                          Dft{n, 0, n / 2 + 1}, Dft{n, n, n / 3 + 1}, Dft{n, 0, n - 1}}) {
      EXPECT_LT(error_against_the_definition(dft, count++ % 9), 5e-7)
          << n << ", " << dft.plain << " plain, zeros from " << dft.zeros;
    }
  }
}

}  // namespace
}  // namespace gpuproc::compiled
