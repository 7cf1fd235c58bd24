#include <map>

#include "apps/gpuproc/batch_files.hpp"
#include "apps/gpuproc/job.hpp"
#include "apps/gpuproc/process.hpp"
#include "apps/gpuproc/progress_bar.hpp"
#include "apps/gpuproc/values.hpp"
#include "core/log.hpp"
#include "device/gpus.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

constexpr int kSomeJobsFailed = 6;

int job_count(const std::string& text) {
  constexpr Index kMostJobs = 256;
  const Index count = values::count(text);
  if (count > kMostJobs) throw UsageError("the limit is {}", kMostJobs);
  return static_cast<int>(count);
}

/// Collects the jobs' outcomes, from any thread, and prints them in the order of the files.
class Outcomes {
 public:
  Outcomes(Index count, bool json) : count_(count), json_(json) {}

  void add(Index file, const Json::Object& report) {
    const std::scoped_lock lock(mutex_);
    bar_.show(static_cast<double>(++done_) / static_cast<double>(count_));
    if (!json_) return;
    waiting_[file] = Json(report).text();
    for (; waiting_.contains(printed_); ++printed_) print_line(waiting_.extract(printed_).mapped());
  }

  void add_failure(Index file, const std::string& input, const std::string& output,
                   const Failure& failure) {
    const bool named = failure.message.find(input) != std::string::npos;
    log::write(log::Level::error, named ? failure.message : input + ": " + failure.message);
    ++failures_;
    Json::Object report = failure.report();
    append(report, {{"input", input}, {"output", output}});
    add(file, report);
  }

  [[nodiscard]] Index failures() const { return failures_; }

 private:
  Index count_;
  bool json_;
  std::mutex mutex_;
  ProgressBar bar_;
  std::map<Index, std::string> waiting_;
  Index done_ = 0;
  Index printed_ = 0;
  std::atomic<Index> failures_ = 0;
};

/// The threads and the devices of a batch, and an engine for each job that runs at once.
class Fleet {
 public:
  Fleet(const JobOptions& options, std::optional<int> jobs, Index files) : pool_(options.threads) {
    if (options.every_gpu) {
      for (int gpu = 0; gpu < gpu_count(); ++gpu) {
        devices_.emplace_back(DeviceChoice{Backend::cuda, gpu}, pool_);
      }
    } else {
      devices_.emplace_back(options.device, pool_, options.gpu_turn());
    }
    // A missing device is no fault of any one file.
    for (StartingDevice& device : devices_) std::ignore = device.get();
    // Two jobs a device, so that one is opened or written while the other computes; but a cap on
    // memory is not split unasked.
    const Index devices = length_of(devices_);
    const Index wanted =
        jobs ? std::max<Index>(*jobs, devices) : devices * (options.run.max_memory ? 1 : 2);
    const auto count = static_cast<int>(std::clamp<Index>(files, 1, wanted));
    for (int lane = 0; lane < count; ++lane) engines_.emplace_back(devices_[lane % devices], count);
  }

  [[nodiscard]] int lanes() const { return static_cast<int>(engines_.size()); }
  [[nodiscard]] Engine& engine(int lane) { return engines_[lane]; }

 private:
  ThreadPool pool_;
  std::deque<StartingDevice> devices_;
  std::deque<Engine> engines_;
};

class BatchCommand final : public Tool {
 public:
  void declare(Arguments& arguments) override {
    const auto add_input = [this](const std::string& path) { inputs_.push_back(path); };
    const auto add_list = [this](const std::string& path) { lists_.push_back(path); };
    arguments.repeated("FILE", "", add_input, "The inputs; then -- COMMAND [options]");
    arguments.text("--out-dir", "DIR", folder_, "Where to write <stem>.h5; made if need be");
    arguments.repeated("--list", "FILE", add_list, "More inputs, one a line; - for stdin");
    arguments.value("--jobs", "N", jobs_, job_count,
                    "Files side by side; default two a device, or one with --max-memory");
    arguments.flag("--png", png_, "Draw <stem>.png too");
    arguments.flag("--csv", csv_, "Write the table as <stem>.csv too");
    preset_.declare(arguments);
    arguments.rest(words_);
  }

  int run() override {
    if (words_.empty()) {
      throw UsageError(
          "no command given: gpuproc batch --out-dir DIR FILE... -- COMMAND [options]");
    }
    command_ = &take_command(words_);
    if (!command_->processor) throw UsageError("{} is not a processing command", command_->name);
    const std::optional<Job> model = parse_job(*command_, words_, preset_);
    if (!model) return 0;
    const JobOptions& options = model->options;
    options.set_log_level();
    refuse_conflicts(options);
    suffix_ = model->processor->writes_directory() ? "" : ".h5";

    const std::vector<BatchFile> all = with_stems(all_inputs());
    const Shard shard = options.shard.value_or(Shard{});
    std::vector<BatchFile> files;  // Dealt in turn, as neighbours in a list tend to be alike.
    for (Index i = shard.index; i < length_of(all); i += shard.count) files.push_back(all[i]);
    // Never destroyed: the process is about to end, and the system frees it all faster.
    static Fleet& fleet = *new Fleet(options, jobs_, length_of(files));
    if (!options.dry_run) make_folder();

    const Index failures = process(files, InputIdentities(all), fleet, options.json);
    if (failures == 0) return 0;
    log::write(log::Level::error, fmt::format("{} of {} files failed", failures, files.size()));
    return kSomeJobsFailed;
  }

 private:
  void refuse_conflicts(const JobOptions& options) const {
    if (folder_.empty()) throw UsageError("--out-dir is required; see gpuproc batch --help");
    if (!options.csv.empty() || !options.png.empty()) {
      throw UsageError("in a batch, --csv and --png go before the --, without a file name");
    }
    if (csv_ && command_->write_csv == nullptr) {
      throw UsageError("--csv: the output of {} has no table", command_->name);
    }
  }

  [[nodiscard]] std::vector<std::string> all_inputs() const {
    if (inputs_.empty() && lists_.empty())
      throw UsageError("no inputs; name files, or pass --list");
    std::vector<std::string> inputs = inputs_;
    for (const std::string& list : lists_) {
      for (std::string& name : read_name_list(list)) inputs.push_back(std::move(name));
    }
    if (inputs.empty()) log::warning("the list names no files");
    return inputs;
  }

  void make_folder() const {
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) throw OutputError("cannot make the directory {}: {}", folder_, error.message());
  }

  [[nodiscard]] std::string path_for(const BatchFile& file, const std::string& suffix) const {
    return (fs::path(folder_) / (file.stem + suffix)).string();
  }

  /// Parsed anew, so that no processor carries anything from one file to the next.
  [[nodiscard]] Job job_for(const BatchFile& file, int lanes) const {
    Job job = parse_job(*command_, words_, preset_).value();
    JobOptions& options = job.options;
    options.input = file.input;
    options.output = path_for(file, suffix_);
    if (csv_) options.csv = path_for(file, ".csv");
    if (png_) options.png = path_for(file, ".png");
    options.shard.reset();
    if (options.run.max_memory) *options.run.max_memory /= lanes;
    return job;
  }

  /// Returns how many failed. Each lane flushes its last file while it computes the next.
  Index process(const std::vector<BatchFile>& files, const InputIdentities& inputs, Fleet& fleet,
                bool json) const {
    Outcomes outcomes(length_of(files), json);
    const auto attempt = [&](Index i, const std::function<void()>& work) {
      try {
        work();
      } catch (const std::exception& error) {
        Failure failure = failure_of(error);
        if (fleet.lanes() > 1 && failure.message.find("--max-memory") != std::string::npos) {
          failure.message += fmt::format(" (for each of --jobs {})", fleet.lanes());
        }
        outcomes.add_failure(i, files[i].input, path_for(files[i], suffix_), failure);
      }
    };
    std::vector<std::jthread> flushes(fleet.lanes());
    const auto run_file = [&](Index i, int lane) {
      attempt(i, [&] {
        const Job job = job_for(files[i], fleet.lanes());
        for (const std::string& path : {job.options.output, job.options.csv, job.options.png}) {
          inputs.refuse(path);
        }
        Finish finish = compute_job(job, fleet.engine(lane));
        flushes[lane] = {};
        flushes[lane] = std::jthread(
            [&, i, finish = std::move(finish)] { attempt(i, [&] { outcomes.add(i, finish()); }); });
      });
    };
    ThreadPool(fleet.lanes()).for_each_on_lanes(length_of(files), fleet.lanes(), run_file);
    flushes.clear();
    return outcomes.failures();
  }

  std::vector<std::string> inputs_;
  std::vector<std::string> lists_;
  std::string folder_;
  std::optional<int> jobs_;
  bool png_ = false;
  bool csv_ = false;
  JobOptions preset_{.in_batch = true};
  std::vector<std::string> words_;
  const Command* command_ = nullptr;
  std::string suffix_;
};

const Registration kBatch(
    {.name = "batch",
     .summary = "Run one processing command over many files, in one process",
     .example = "gpuproc batch --out-dir maps --skip-existing raw/*.h5 -- spectrum --integrate 100",
     .tool = std::make_unique<BatchCommand>});

}  // namespace
}  // namespace gpuproc
