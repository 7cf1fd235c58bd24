// Every operation gives one result: through the program, and through the API from files and arrays.

#include <gmock/gmock.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "api/gpuproc.hpp"
#include "io/container.hpp"
#include "io/publish/output.hpp"
#include "ops/catalogue.hpp"
#include "selftest/check.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/scratch_folder.hpp"

namespace gpuproc {
namespace {

/// The shapes of an operation's complex inputs, and options that bring in all its passes.
struct Example {
  std::map<std::string, Shape> arrays;
  OptionTexts options;
};

const std::map<std::string, Example>& examples() {
  const std::map<std::string, Shape> pulses{{"echo", {7, 96}}, {"tx", {7, 32}}};
  const std::map<std::string, Shape> scene{{"HH", {23, 11}}, {"HV", {23, 11}}, {"VV", {23, 11}}};
  const auto radar = [](OptionTexts options) {
    options.insert(options.end(), {{"ranges", "2:15"},
                                   {"sr", "4"},
                                   {"ipp", "96"},
                                   {"sample-rate", "1e6"},
                                   {"carrier", "930e6"}});
    return options;
  };
  static const std::map<std::string, Example> all{
      {"change", {scene, {{"looks", "2x2"}}}},
      {"classify", {scene, {{"boxcar", "3"}, {"iterations", "2"}}}},
      {"coherence", {scene, {{"looks", "2x1"}, {"boxcar", "3"}, {"pairs", "all"}}}},
      {"correlate", {pulses, radar({{"conj", "true"}})}},
      {"covariance", {scene, {{"looks", "2x1"}, {"gain", "VV=2@30"}, {"format", "planes"}}}},
      {"decompose", {scene, {{"boxcar", "3"}, {"products", "haalpha,freeman"}}}},
      {"despeckle", {scene, {{"window", "5"}}}},
      {"lags", {pulses, radar({{"lags", "1:6"}, {"integrate", "4"}, {"outliers", "1.5"}})}},
      {"matmul", {{{"A", {19, 7}}, {"B", {7, 10}}}, {{"precision", "double"}}}},
      {"phase-link", {scene, {{"window", "5x7"}, {"strides", "2x1"}}}},
      {"pulse-doppler",
       {pulses, radar({{"coherent", "4"}, {"keep", "map,compressed"}, {"pfa", "0.1"}})}},
      {"scale", {{{"x", {3, 5, 7}}}, {{"factor", "2-3j"}}}},
      {"search", {pulses, radar({{"coherent", "2"}, {"pfa", "0.5"}})}},
      {"spectrum", {pulses, radar({{"integrate", "3"}, {"snr", "true"}, {"window", "hann"}})}}};
  return all;
}

std::vector<std::byte> bytes_of(const api::Dataset& dataset) {
  return std::visit(
      [](const auto& values) {
        const auto bytes = std::as_bytes(std::span(values));
        return std::vector(bytes.begin(), bytes.end());
      },
      dataset.values);
}

bool takes_several(const std::string& operation) {
  return find_operation(operation)->inputs == Operation::InputCount::several;
}

std::vector<api::Input> inputs_for(const std::string& operation, const api::Input& input) {
  std::vector<api::Input> inputs(takes_several(operation) ? 2 : 1, input);
  return inputs;
}

class FrontEnds : public DeviceTest {
 protected:
  /// Writes random arrays to in.h5, and returns views of them.
  api::Arrays make_input(const std::map<std::string, Shape>& shapes) {
    Layout layout;
    api::Arrays views;
    for (const auto& [name, shape] : shapes) {
      Dataset& dataset = layout.datasets.emplace_back(Dataset{name, ElementType::complex64});
      for (const Index size : shape) {
        dataset.axes.push_back(fmt::format("{}_{}", name, dataset.axes.size()));
        layout.axes.push_back({dataset.axes.back(), size});
      }
      values_.push_back(random_samples(element_count(shape), length_of(values_)));
      views[name] = {values_.back().data(), shape, api::Scalar::float32, true};
    }
    StagedPath staged(folder_ / "in.h5", {.overwrite = true, .sync = false});
    const std::unique_ptr<Sink> sink = create_hdf5(staged, layout, {}, device().pool());
    for (Index i = 0; i < length_of(layout.datasets); ++i) {
      const api::ArrayView& view = views[layout.datasets[i].name];
      sink->write({i, {0, 1}, {0, element_count(view.shape)}},
                  static_cast<const std::byte*>(view.data));
    }
    sink->close();
    staged.publish();
    return views;
  }

  void run_program(const std::string& operation, const OptionTexts& options) {
    const std::string in = shell_word(folder_ / "in.h5");
    std::string command =
        fmt::format("{} {} {} {} -q --overwrite --no-sync --device {}", shell_word(GPUPROC_PROGRAM),
                    operation, takes_several(operation) ? in + " " + in + " --out" : in,
                    shell_word(folder_ / "program.h5"), GetParam());
    for (const auto& [name, value] : options)
      command += " " + shell_word(fmt::format("--{}={}", name, value));
    ASSERT_EQ(std::system(command.c_str()), 0) << command;  // NOLINT(bugprone-command-processor)
  }

  /// Expects the file to have the same datasets, coordinates, attributes and bits as `result`.
  void expect_file_holds(const std::string& name, api::Result result) {
    const ContainerPtr file = open_hdf5(folder_ / name, device().pool());
    Attributes root = file->attributes("/");
    root.erase("input");
    result.attributes.erase("input");
    EXPECT_EQ(root, result.attributes);
    for (const DatasetInfo& stored : file->entries()) {
      Attributes attributes = file->attributes(stored.path);
      if (text_in(attributes, "NAME").value_or("").starts_with("This is a netCDF dim")) continue;
      attributes.erase("NAME");
      attributes.erase("CLASS");
      const auto dataset = result.datasets.extract(stored.path.substr(1));
      ASSERT_TRUE(dataset) << stored.path;
      EXPECT_EQ(dataset.mapped().attributes, attributes) << stored.path;
      ASSERT_EQ(dataset.mapped().shape, stored.shape) << stored.path;
      const auto type = static_cast<ElementType>(dataset.mapped().values.index());
      ASSERT_EQ(stored.encoding, native_encoding(type)) << stored.path;
      std::vector<std::byte> bytes(element_count(stored.shape) * size_of(type));
      if (!bytes.empty())
        file->open(stored.path, {})->read(whole_box(stored.shape), type, bytes.data());
      EXPECT_TRUE(bytes == bytes_of(dataset.mapped())) << stored.path;
    }
    EXPECT_THAT(result.datasets, testing::IsEmpty());
  }

  ScratchFolder folder_;
  std::vector<std::vector<Complex64>> values_;
};

TEST_P(FrontEnds, AgreeOnEveryOperation) {
  api::Processor processor({GetParam()});
  ASSERT_EQ(api::operations().size(), catalogue().size());
  for (const std::string& operation : api::operations()) {
    SCOPED_TRACE(operation);
    ASSERT_TRUE(examples().contains(operation)) << "give it an example";
    const auto& [shapes, options] = examples().at(operation);
    const api::Result from_arrays =
        processor.run({operation, inputs_for(operation, make_input(shapes)), options});
    ASSERT_FALSE(from_arrays.datasets.empty());

    run_program(operation, options);
    expect_file_holds("program.h5", from_arrays);
    expect_file_holds(
        "program.h5",
        processor.run({operation, inputs_for(operation, folder_ / "in.h5"), options}));
    processor.run({operation, inputs_for(operation, folder_ / "in.h5"), options,
                   folder_ / (operation + ".h5")});
    expect_file_holds(operation + ".h5", from_arrays);
  }
}

TEST_P(FrontEnds, TheApiRunsShardsAndMergesThem) {
  api::Processor processor({GetParam()});
  const auto& [shapes, options] = examples().at("covariance");
  const api::Result whole = processor.run({"covariance", {make_input(shapes)}, options});
  for (const char* shard : {"1/2", "0/2"}) {
    api::Request request{"covariance", {folder_ / "in.h5"}, options, folder_ / "c.h5"};
    request.options.emplace_back("shard", shard);
    processor.run(request);
  }
  const api::Result merged = processor.run(
      {"merge", {}, {{"copy", "true"}, {"png", folder_ / "c.png"}}, folder_ / "c.h5"});
  EXPECT_THAT(merged.report, testing::HasSubstr(R"("part_count":2)"));
  EXPECT_THAT(folder_.names(), testing::ElementsAre("c.h5", "c.png", "in.h5"));
  expect_file_holds("c.h5", whole);
}

TEST_P(FrontEnds, TheApiPassesOverAnEarlierOutputThatIsDamaged) {
  make_input(examples().at("covariance").arrays);
  std::ofstream(folder_ / "text") << "This has no checksums, so the program must try it.";
  std::vector<std::string> damaged{folder_ / "text"};
  if (const char* samples = std::getenv("GPUPROC_SAMPLES")) {
    for (const char* name : {"abort", "hang", "segv"})
      damaged.push_back(fmt::format("{}/damaged/{}.h5", samples, name));
  }
  api::Processor processor({GetParam()});
  for (const std::string& file : damaged) {
    std::ofstream(folder_ / "c.h5") << std::ifstream(file).rdbuf();
    // A job in parts looks into OUT, to see whether it lacks any of them.
    const api::Result result = processor.run({"covariance",
                                              {folder_ / "in.h5"},
                                              {{"skip-existing", "true"}, {"parts", "2"}},
                                              folder_ / "c.h5"});
    EXPECT_THAT(result.report, testing::HasSubstr(R"("status":"skipped")")) << file;
  }
}

TEST_P(FrontEnds, AnOutputInMemoryHasItsTableAndPicture) {
  auto [shapes, options] = examples().at("search");
  options.insert(options.end(), {{"csv", folder_ / "t.csv"}, {"png", folder_ / "t.png"}});
  api::Processor({GetParam()}).run({"search", {make_input(shapes)}, options});
  EXPECT_THAT(folder_.names(), testing::ElementsAre("in.h5", "t.csv", "t.png"));
}

TEST_P(FrontEnds, ViewsMayHaveAnyTypeAndStrides) {
  const std::vector<std::int16_t> stored{1, -2, 3, -4, 5, -6, 7, -8, 9, -10, 11, -12};
  // Complex (2, 3), transposed, with its new rows in reverse.
  const api::ArrayView view{&stored[4], {3, 2}, api::Scalar::int16, true, {-4, 12}};
  api::Result result =
      api::Processor({GetParam()})
          .run({"scale", {api::Arrays{{"x", view}}}, {{"factor", "1"}, {"chunk-rows", "2"}}});
  EXPECT_EQ(std::get<std::vector<Exact>>(result.datasets["x"].values),
            (std::vector<Exact>{{5, -6}, {11, -12}, {3, -4}, {9, -10}, {1, -2}, {7, -8}}));
}

TEST_P(FrontEnds, ErrorsNameTheirOption) {
  api::Processor processor({GetParam()});
  const api::Arrays arrays = make_input(examples().at("covariance").arrays);
  const auto refusal = [&](const OptionTexts& options, const std::optional<std::string>& out = {}) {
    try {
      processor.run({"covariance", {arrays}, options, out});
    } catch (const api::Error& error) {
      return fmt::format("{} {}", static_cast<int>(error.kind()), error.option());
    }
    return std::string("none");
  };
  EXPECT_EQ(refusal({{"looks", "0x1"}}), "2 looks");
  EXPECT_EQ(refusal({{"lox", "1x1"}}), "2 lox");
  EXPECT_EQ(refusal({{"boxcar", "3"}, {"refined-lee", "5"}}), "2 refined-lee");
  EXPECT_EQ(refusal({{"parts", "2"}}), "2 parts");
  EXPECT_EQ(refusal({{"parts", "2"}}, folder_ / "c.h5"), "2 parts");
  EXPECT_EQ(refusal({{"max-memory", "10"}}), "5 max-memory");
  EXPECT_EQ(refusal({}, folder_ / "in.h5"), "4 ");
}

TEST_P(FrontEnds, EachProcessorHearsOnlyItsOwnJobs) {
  std::vector<std::string> heard;
  api::Processor listening(
      {.device = GetParam(), .log = [&](api::LogLevel level, const std::string& text) {
         if (level == api::LogLevel::warning || text.starts_with("wrote")) heard.push_back(text);
       }});
  // The warnings come from the threads of the pipelines, and the last line from the caller's.
  const api::Request request{"decompose",
                             {folder_ / "in.h5"},
                             {{"boxcar", "1"},
                              {"parts", "2"},
                              {"chunks", "2"},
                              {"max-memory", "8K"},
                              {"overwrite", "true"}},
                             folder_ / "h.h5"};
  make_input(examples().at("decompose").arrays);
  api::Processor({GetParam()}).run(request);
  EXPECT_THAT(heard, testing::IsEmpty());
  listening.run(request);
  using testing::HasSubstr;
  EXPECT_THAT(heard,
              testing::ElementsAre(HasSubstr("lowered"), HasSubstr("lowered"), HasSubstr("wrote")));
}

TEST_P(FrontEnds, AStoppedJobLeavesNothingAndTheNextOneRuns) {
  api::Processor processor({GetParam()});
  make_input(examples().at("covariance").arrays);
  for (OptionTexts options : {OptionTexts(), OptionTexts{{"parts", "12"}}}) {
    options.emplace_back("chunk-rows", "1");
    api::Request request{"covariance", {folder_ / "in.h5"}, options, folder_ / "c.h5"};
    double reached = 0;
    request.progress = [&](double fraction) {
      reached = fraction;
      if (fraction > 0.5) request.stop.request_stop();
    };
    try {
      processor.run(request);
      ADD_FAILURE() << "it did not stop";
    } catch (const api::Error& error) {
      EXPECT_EQ(error.kind(), api::Error::Kind::stopped);
    }
    EXPECT_LT(reached, 0.7);
    EXPECT_THAT(folder_.names(), testing::ElementsAre("in.h5"));
  }
  EXPECT_FALSE(processor.run({"covariance", {folder_ / "in.h5"}}).datasets.empty());
}

INSTANTIATE_TEST_SUITE_P(On, FrontEnds, testing::Values("cpu", "cuda"), device_name);

}  // namespace
}  // namespace gpuproc
