#include <gtest/gtest.h>
#include <unistd.h>

#include "apps/gpuproc/command.hpp"
#include "core/packing.hpp"

namespace gpuproc {
namespace {

constexpr Index kLength = 100;
using Kernel = void (*)(float* squares);

void write_squares(float* squares, Index count) {
  for (Index i = 0; i < count; ++i) squares[i] = static_cast<float>(i * i);
}

class Squares final : public Operation {
 public:
  explicit Squares(Kernel kernel) : kernel_(kernel) {}

  [[nodiscard]] Layout layout() const override {
    return {.axes = {{"i", kLength}}, .datasets = {{.name = "squares", .axes = {"i"}}}};
  }
  [[nodiscard]] Footprint footprint(Tiling /*tiling*/, Device& /*device*/) const override {
    return {.output = kLength * Index{sizeof(float)}};
  }
  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    const auto compute = [this](const StepMemory& memory, Stream& stream) {
      stream.run({[this, memory](ThreadPool&) { kernel_(Field<float>().in(memory.output)); }});
    };
    return [compute](Range rows, Index /*step*/, std::byte* /*input*/) {
      return Step{0, compute, {{Block{0, rows, {0, kLength}}}}};
    };
  }

 private:
  Kernel kernel_;
};

Check planted(const std::string& name, Kernel kernel) {
  return {"planted " + name, 1e-6, [kernel](Device& device) {
            const auto output = run_guarded(Squares(kernel), device);
            RelativeError error;
            for (Index i = 0; i < kLength; ++i) {
              error.add(output->values<float>("squares")[i], static_cast<double>(i * i));
            }
            return error.value();
          }};
}

Checks planted_checks() {
  return {planted("right", [](float* squares) { write_squares(squares, kLength); }),
          planted("wrong",
                  [](float* squares) {
                    write_squares(squares, kLength);
                    squares[50] += 1;
                  }),
          planted("short", [](float* squares) { write_squares(squares, kLength - 1); }),
          planted("long", [](float* squares) { write_squares(squares, kLength + 1); })};
}

/// Runs in a process of its own, so that no other test meets the planted command.
[[noreturn]] void selftest_and_exit(const std::string& only) {
  dup2(STDERR_FILENO, STDOUT_FILENO);  // Death tests match stderr.
  const Registration registered({.name = "planted", .checks = planted_checks});
  std::vector<std::string> words{"selftest", "--device", "cpu", "--only", only};
  const std::unique_ptr<Tool> selftest = take_command(words).tool();
  Arguments arguments("selftest", "", "");
  selftest->declare(arguments);
  _exit(arguments.parse(words) ? selftest->run() : 2);
}

class SelftestDeathTest : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(SelftestDeathTest, PassesARightKernel) {
  EXPECT_EXIT(selftest_and_exit("planted right"), testing::ExitedWithCode(0), "ok +planted right");
}

TEST_F(SelftestDeathTest, FailsAWrongValueAMissedElementAndAnOverrun) {
  EXPECT_EXIT(selftest_and_exit("planted"), testing::ExitedWithCode(1),
              "FAIL +planted wrong.*FAIL +planted short.*FAIL +planted long +a kernel wrote "
              "outside.*3 of 4 checks FAILED");
}

}  // namespace
}  // namespace gpuproc
