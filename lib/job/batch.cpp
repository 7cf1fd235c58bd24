#include "job/batch.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "core/start_thread.hpp"
#include "device/gpus.hpp"
#include "io/parts/parts.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {

namespace fs = std::filesystem;

namespace {

std::optional<Batch::Identity> identity_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Batch::Identity{status.st_dev, status.st_ino};
}

/// The end of 2019.08.29 or of raw.001 is no extension, and a directory has none.
std::string stem_of(const std::string& input) {
  std::error_code unknown;
  fs::path path = fs::absolute(input, unknown).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const bool numbered =
      path.extension().string().find_first_not_of(".0123456789") == std::string::npos;
  return numbered || fs::is_directory(path, unknown) ? path.filename() : path.stem();
}

}  // namespace

Batch::Batch(Request model, const std::vector<std::string>& inputs, BatchOptions options,
             const SessionOptions& session)
    : model_(std::move(model)), options_(std::move(options)), session_options_(session) {
  model_.in_batch = true;
  const Format& format = model_.format(model_.make_task().get());
  model_.refuse_conflicts(format);
  if (options_.csv) table_of(model_.operation);
  suffix_ = format.suffix;
  take_share_of(inputs);
  model_.listing = std::make_shared<FolderListing>(options_.folder);
}

void Batch::make_folder() const {
  std::error_code error;
  if (model_.job.dry_run) {
    fs::path above = fs::absolute(options_.folder);
    while (!fs::exists(above, error) && above.has_relative_path()) above = above.parent_path();
    const bool there = fs::is_directory(options_.folder, error);
    error.assign(there || access((above / ".").c_str(), W_OK) == 0 ? 0 : errno,
                 std::generic_category());
  } else {
    fs::create_directories(options_.folder, error);
  }
  if (error)
    throw OutputError("cannot make the directory {}: {}", options_.folder, error.message());
}

void Batch::take_share_of(const std::vector<std::string>& inputs) {
  std::map<std::string, const std::string*> owners;
  for (Index i = 0; i < length_of(inputs); ++i) {
    const std::string& input = inputs[i];
    const std::string stem = stem_of(input);
    if (stem.empty() || stem == "." || stem == "..") {
      throw UsageError("no output can be named after '{}'; rename it", input);
    }
    if (const auto [owner, is_new] = owners.emplace(stem, &input); !is_new) {
      throw UsageError(
          "{} and {} have the same stem, '{}', and so the same output; give each "
          "its own batch and --out-dir",
          *owner->second, input, stem);
    }
    files_.push_back({input, stem});
    // Dealt in turn, as neighbours in a list tend to be alike.
    if (i % options_.shard.count == options_.shard.index) share_.push_back(i);
    if (const auto identity = identity_of(input)) spare(*identity);
  }
}

void Batch::open_sessions(Index files) {
  SessionOptions options = session_options_;
  const auto pool = std::make_shared<ThreadPool>(static_cast<int>(options.threads));
  std::vector<std::shared_ptr<Devices>> devices(options_.every_gpu ? gpu_count() : 1);
  for (int i = 0; i < length_of(devices); ++i) {
    if (options_.every_gpu) options.device = {Backend::cuda, i};
    devices[i] = std::make_shared<Devices>(options, pool);
    devices[i]->start_if_named();
  }
  // A device that was named and cannot be had fails the batch, and not each of its files.
  for (const std::shared_ptr<Devices>& own : devices) {
    if (options.device.backend) std::ignore = own->get({});
  }

  // Two jobs a device, so that one is opened or written while the other computes; but a cap on
  // memory is not split unasked.
  const Index wanted = options_.jobs ? std::max(*options_.jobs, length_of(devices))
                                     : length_of(devices) * (model_.job.max_memory ? 1 : 2);
  const auto count = static_cast<int>(std::clamp<Index>(files, 1, wanted));
  for (int i = 0; i < count; ++i) sessions_.emplace_back(devices[i % devices.size()], count);
}

std::string Batch::output_of(Index file) const {
  return fs::path(options_.folder) / (files_[file].stem + suffix_);
}

Request Batch::request_for(Index file) const {
  const std::string named = fs::path(options_.folder) / files_[file].stem;
  Request request = model_;
  request.inputs = {{files_[file].input}};
  request.output = {output_of(file)};
  JobOptions& job = request.job;
  if (options_.csv) job.csv = named + ".csv";
  if (options_.png) job.png = named + ".png";
  if (job.max_memory && !sessions_.empty()) *job.max_memory /= length_of(sessions_);
  if (files_[file].half_published && !job.skip_existing) job.overwrite = true;
  return request;
}

std::map<Batch::Identity, std::string> Batch::replaced_by(const Request& request) const {
  std::map<Identity, std::string> found;
  const auto add = [&found](const std::string& path) {
    if (const auto identity = identity_of(path)) found.emplace(*identity, path);
  };
  const fs::path& output = request.output.path;
  for (const std::string& path : {output.string(), request.job.csv, request.job.png}) add(path);
  if (!request.job.overwrite) return found;
  std::error_code not_a_directory;
  for (const fs::path& file : fs::directory_iterator(output, not_a_directory)) add(file);
  for (const FoundParts& job : find_parts(output, *request.listing)) {
    for (const Index part : job.parts) add(job.set.path(part));
  }
  return found;
}

bool Batch::replaces_files() const {
  return model_.job.overwrite && input_count() > 1 &&
         std::ranges::any_of(
             share_, [this](Index file) { return !replaced_by(request_for(file)).empty(); });
}

std::vector<Batch::Identity> Batch::files_read_by(Index file) const {
  const log::Scope silence(nullptr);
  ThreadPool pool(1);
  Inputs inputs({{files_[file].input}}, pool, model_.job.reading);
  try {
    std::ignore = model_.make_task()->open(inputs);
  } catch (const std::exception& error) {
    log::debug("{}", error.what());  // That file's own job will report the error.
  }
  std::vector<Identity> identities;
  for (const fs::path& path : inputs.files()) {
    if (const auto identity = identity_of(path)) identities.push_back(*identity);
  }
  return identities;
}

Report Batch::report_failure(const Request& request, const Error& error) const {
  const std::string input = request.inputs.front().path;
  std::string message = error.what();
  if (sessions_.size() > 1 && error.option() == "max-memory") {
    message += fmt::format(" (for each of --jobs {})", sessions_.size());
  }
  const bool named = message.find(input) != std::string::npos;
  log::write(log::Level::error, named ? message : input + ": " + message);
  Report report{failure_report(static_cast<int>(error.fault()), message)};
  append(report.facts, {{"input", input}, {"output", request.output.path.string()}});
  return report;
}

Report Batch::give_up(Index file, const Error& error) const {
  const Request request = request_for(file);
  const fs::path& output = request.output.path;
  if (!request.job.dry_run) {
    for (const std::string& path : {output.string(), request.job.csv, request.job.png}) {
      if (!path.empty()) StagedPath::remove_leftovers(path);
    }
    StagedPath::remove_leftovers_of_parts(output, FolderListing(options_.folder));
  }
  return report_failure(request, error);
}

void Batch::run(const std::vector<Index>& files, const Listener& listener) {
  open_sessions(length_of(files));
  make_folder();
  const Callbacks callbacks{.log = log::listener() != nullptr ? *log::listener() : log::Listener()};
  const auto attempt = [&](Index file, const Request& request, const std::function<void()>& work) {
    const log::Scope scope(&callbacks.log);
    try {
      work();
    } catch (const std::exception& error) {
      listener.failed(file, report_failure(request, as_error(error)));
    }
  };
  // Each session flushes its last files on threads of their own, while it computes the next. Most
  // of a picture takes one thread, so as many are drawn at once as there are threads.
  constexpr Index kMostDrawn = 32;
  const auto count = static_cast<int>(sessions_.size());
  const Index drawn = options_.png && !model_.job.max_memory ? session_options_.threads : 1;
  const Index most_flushes = divide_up(std::min(drawn, kMostDrawn), count);
  std::vector<std::deque<std::jthread>> flushes(count);
  ThreadPool(count).for_each_on_workers(length_of(files), count, [&](Index i, int session) {
    const Index file = files[i];
    const Request request = request_for(file);
    listener.started(file);
    attempt(file, request, [&] {
      for (const auto& [identity, path] : replaced_by(request)) {
        if (spared_.contains(identity))
          throw OutputError("{} is an input; choose another --out-dir", path);
      }
      Publish publish = sessions_[session].compute(request, callbacks);
      if (length_of(flushes[session]) == most_flushes) flushes[session].pop_front();
      listener.computed(file);
      flushes[session].push_back(
          start_thread([&, file, request, publish = std::move(publish)]() mutable {
            // The job's lock files go with `publish`, and must be gone when it is reported.
            attempt(file, request, [&] {
              const Report report = std::exchange(publish, {})();
              listener.succeeded(file, report);
            });
          }));
    });
  });
}

}  // namespace gpuproc
