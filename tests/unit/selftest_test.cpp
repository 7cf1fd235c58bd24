#include <gmock/gmock.h>

#include "core/packing.hpp"
#include "device/cpu/cpu_device.hpp"
#include "selftest/verdicts.hpp"

namespace gpuproc {
namespace {

constexpr Index kLength = 100;
using Kernel = void (*)(float* squares);

void write_squares(float* squares, Index count) {
  for (Index i = 0; i < count; ++i) squares[i] = static_cast<float>(i * i);
}

class Squares final : public Computation {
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

TEST(Selftest, PassesARightKernelAndFailsAWrongValueAMissedElementAndAnOverrun) {
  ThreadPool pool(1);
  std::vector<std::string> lines;
  const SelftestReport report =
      run_checks(planted_checks(), *make_cpu_device(pool),
                 [&lines](const Verdict& verdict) { lines.push_back(verdict.line()); });
  using testing::ContainsRegex;
  EXPECT_THAT(lines, testing::ElementsAre(
                         ContainsRegex("ok +planted right"), ContainsRegex("FAIL +planted wrong"),
                         ContainsRegex("FAIL +planted short"),
                         ContainsRegex("FAIL +planted long +a kernel wrote outside")));
  EXPECT_EQ(report.failed, 3);
  EXPECT_EQ(report.summary, "3 of 4 checks FAILED on cpu");
}

}  // namespace
}  // namespace gpuproc
