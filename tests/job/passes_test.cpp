// An operation of several inputs and passes, made for this test, on the job's one path.

#include <gmock/gmock.h>

#include "apps/gpuproc/job_arguments.hpp"
#include "io/memory/array_set.hpp"
#include "ops/arrays/scale/scale.hpp"
#include "ops/catalogue.hpp"
#include "ops/pulsed/search/search.hpp"
#include "ops/pulsed/spectrum/spectrum.hpp"
#include "selftest/check.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/scratch_folder.hpp"

namespace gpuproc {
namespace {

/// Reduces a computation's complex64 rows to their total power.
class PowerSum final : public Sink {
 public:
  void write(const Block& block, const std::byte* data) override {
    const auto* values = reinterpret_cast<const Complex64*>(data);
    for (Index i = 0; i < block.elements(); ++i) total += power(values[i]);
  }

  double total = 0;
};

/// Scales by a factor that is known only once the rows are about to be computed.
class LateScale final : public Computation {
 public:
  LateScale(SourcePtr values, const double& factor)
      : values_(std::move(values)), factor_(factor), model_(make_scale(values_, "first", {})) {}

  [[nodiscard]] Layout layout() const override { return model_->layout(); }
  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    return model_->footprint(tiling, device);
  }
  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const std::shared_ptr<Computation> scale = make_scale(values_, "first", {factor_});
    return [scale, read = scale->start(tiling, device)](Range rows, Index step, std::byte* input) {
      return read(rows, step, input);
    };
  }

 private:
  SourcePtr values_;
  const double& factor_;
  std::unique_ptr<Computation> model_;
};

/// Divides /HH of its first and its last input by the root of all inputs' total power.
class NormaliseTask final : public Task {
 public:
  void declare(OptionTable& /*table*/) override {}

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    for (Input& input : inputs.all()) images_.push_back(input.require({"HH"}));
    return std::make_unique<LateScale>(images_.front(), factor_);
  }

  std::vector<Pass> passes() override {
    const auto reduce = [this](PassContext& job) {
      PowerSum sum;
      for (const SourcePtr& image : images_) job.run(*make_scale(image, "x", {}), sum);
      factor_ = 1 / std::sqrt(sum.total);
      return Attributes{{"total_power", sum.total}};
    };
    const auto read_again = [this](PassContext& job) {
      const std::unique_ptr<Computation> last = make_scale(images_.back(), "last", {factor_});
      job.run(*last, *job.output().add(last->layout()));
      return Attributes();
    };
    return {{"reduce", Pass::When::before_rows, true, reduce},
            {"read again", Pass::When::after_rows, true, read_again}};
  }

 private:
  std::vector<SourcePtr> images_;
  double factor_ = 0;
};

class Passes : public DeviceTest {
 protected:
  /// Three dates, and a request from a command line as the program would parse it.
  Request request_for(const Words& more) {
    Words words{"--out", folder_ / "out.h5", "--max-memory", "4K", "--overwrite"};
    for (const char* seed : {"1", "2", "3"}) {
      words.push_back(folder_ / seed);
      session_.run({.operation = find_operation("simulate polsar"),
                    .options = {{"shape", "31x7"}, {"seed", seed}},
                    .output = {words.back()},
                    .job = {.skip_existing = true}});
    }
    words.insert(words.end(), more.begin(), more.end());
    JobArguments job{.request = {.operation = &normalise_}};
    Arguments arguments("normalise", "", "");
    EXPECT_TRUE(job.parse(arguments, words));
    return job.request;
  }

  std::vector<Complex64> read(const Place& place, const std::string& name) {
    return read_all<Complex64>(*Inputs({place}, session_.pool()).only().require({name}));
  }

  const Operation normalise_{.name = "normalise",
                             .inputs = Operation::InputCount::several,
                             .make_task = std::make_unique<NormaliseTask>};
  ScratchFolder folder_;
  Session session_{SessionOptions{parse_device_choice(GetParam())}};
};

TEST_P(Passes, LaterOnesUseTheDeviceTheInputsAndWhatAnEarlierOneReduced) {
  std::vector<Request> requests{request_for({}), request_for({"--parts", "3", "--compress"}),
                                request_for({})};
  requests.back().output = place_in_memory();
  double total = 0;
  for (const Place& input : requests[0].inputs) {
    for (const Complex64 value : read(input, "HH")) total += std::norm(exact(value));
  }
  for (const Request& request : requests) {
    EXPECT_THAT(Json(session_.run(request).facts).text(), testing::HasSubstr("total_power"));
    RelativeError error;
    for (const auto& [name, input] : {std::pair("first", 0), std::pair("last", 2)}) {
      const std::vector<Complex64> made = read(request.output, name);
      const std::vector<Complex64> given = read(request.inputs[input], "HH");
      ASSERT_EQ(made.size(), given.size());
      for (std::size_t i = 0; i < made.size(); ++i)
        error.add(exact(made[i]), exact(given[i]) / std::sqrt(total));
    }
    EXPECT_LT(error.value(), 2e-7);
  }
}

TEST_P(Passes, ShardsAreRefusedIfMergeWouldNeedTheInput) {
  EXPECT_THROW(session_.run(request_for({"--shard", "0/2"})), UsageError);
  EXPECT_THAT(folder_.names(), testing::ElementsAre("1", "2", "3"));
}

TEST_P(Passes, EveryInputIsProtectedAndEntersTheHashInOrder) {
  Request request = request_for({"--parts", "2", "--dry-run"});
  const auto hash = [&] {
    const Json::Object facts = session_.run(request).facts;
    return std::ranges::find(facts, "job_hash", &Json::Member::key)->value.text();
  };
  const std::string in_order = hash();
  std::swap(request.inputs[1], request.inputs[2]);
  EXPECT_NE(hash(), in_order);
  request.output = request.inputs.back();
  EXPECT_THROW(session_.run(request), OutputError);
}

INSTANTIATE_TEST_SUITE_P(On, Passes, testing::Values("cpu", "cuda"), device_name);

TEST(Options, ThoseFilledInByCodeAreCheckedToo) {
  PulseTrain train =
      train_of_rows(memory_source("echo", {20}, random_samples(20, 1)),
                    memory_source("tx", {8}, random_samples(8, 2)), make_gates({0}, 1, "ranges"));
  train.sample_rate = train.carrier = 1e6;
  EXPECT_NO_THROW(std::ignore = make_spectrum(train, {}));
  EXPECT_THROW(std::ignore = make_spectrum(train, {.decimation = 0}), UsageError);
  EXPECT_THROW(std::ignore = make_spectrum(train, {.integrate = -1}), UsageError);
  EXPECT_THROW(std::ignore = make_spectrum(train, {.bin = 0}), UsageError);
  EXPECT_NO_THROW(std::ignore = design_grid(train, {}));
  EXPECT_THROW(std::ignore = design_grid(train, {.coherent = 0}), UsageError);
  EXPECT_THROW(std::ignore = design_grid(train, {.accelerations = {{0, 1, 0}}}), UsageError);
  EXPECT_THROW(std::ignore = design_grid(train, {.pfa = 2}), UsageError);
}

TEST(Options, ASequenceIsSpelledSoThatItParsesBack) {
  for (const char* text :
       {"0:0.3:0.1", "1e9:1000000001:0.1", "5:-5:-0.7", "3000:3000.6:0.25", "7:8"}) {
    const Sequence typed = values::sequence(text, 100);
    EXPECT_EQ(values::sequence(std::get<std::string>(spelling_of(typed).value()), 100).numbers(),
              typed.numbers())
        << text;
  }
}

}  // namespace
}  // namespace gpuproc
