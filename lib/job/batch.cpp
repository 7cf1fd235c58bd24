#include "job/batch.hpp"

#include <sys/stat.h>

#include "device/gpus.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {

namespace fs = std::filesystem;

namespace {

std::optional<std::pair<std::uintmax_t, std::uintmax_t>> identity_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

std::string stem_of(const std::string& input) {
  std::error_code unknown;
  const fs::path path = fs::absolute(input, unknown).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).stem().string();
}

}  // namespace

Batch::Batch(Request model, const std::vector<std::string>& inputs, BatchOptions options,
             const SessionOptions& session)
    : model_(std::move(model)), options_(std::move(options)) {
  model_.in_batch = true;
  const Format& format = model_.format(model_.make_task().get());
  model_.refuse_conflicts(format);
  if (options_.csv) table_of(model_.operation);
  suffix_ = format.suffix;
  take_share_of(inputs);
  open_sessions(session);
  std::error_code error;
  if (!model_.job.dry_run) fs::create_directories(options_.folder, error);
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
    // Dealt in turn, as neighbours in a list tend to be alike.
    if (i % options_.shard.count == options_.shard.index) files_.push_back({input, stem});
    if (const auto identity = identity_of(input)) input_identities_.push_back(*identity);
  }
  std::ranges::sort(input_identities_);
}

void Batch::open_sessions(SessionOptions options) {
  const auto pool = std::make_shared<ThreadPool>(static_cast<int>(options.threads));
  std::vector<std::shared_ptr<LazyDevice>> devices(options_.every_gpu ? gpu_count() : 1);
  for (int i = 0; i < length_of(devices); ++i) {
    if (options_.every_gpu) options.device = {Backend::cuda, i};
    devices[i] = std::make_shared<LazyDevice>(options, pool);
    devices[i]->start();
  }
  for (const std::shared_ptr<LazyDevice>& device : devices) std::ignore = device->get();

  // Two jobs a device, so that one is opened or written while the other computes; but a cap on
  // memory is not split unasked.
  const Index wanted = options_.jobs ? std::max(*options_.jobs, length_of(devices))
                                     : length_of(devices) * (model_.job.max_memory ? 1 : 2);
  const auto count = static_cast<int>(std::clamp<Index>(size(), 1, wanted));
  for (int i = 0; i < count; ++i) sessions_.emplace_back(devices[i % devices.size()], count);
}

Request Batch::request_for(const File& file) const {
  const auto named = [&](const std::string& suffix) {
    return fs::path(options_.folder) / (file.stem + suffix);
  };
  Request request = model_;
  request.inputs = {{file.input}};
  request.output = {named(suffix_)};
  if (options_.csv) request.job.csv = named(".csv");
  if (options_.png) request.job.png = named(".png");
  if (request.job.max_memory) *request.job.max_memory /= length_of(sessions_);
  return request;
}

void Batch::refuse_inputs_as_outputs(const Request& request) const {
  for (const std::string& output :
       {request.output.path.string(), request.job.csv, request.job.png}) {
    const auto identity = identity_of(output);
    if (identity && std::ranges::binary_search(input_identities_, *identity)) {
      throw OutputError("{} is an input; choose another --out-dir", output);
    }
  }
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

Index Batch::run(const Listener& listener) {
  const Callbacks callbacks{.log = log::listener() != nullptr ? *log::listener() : log::Listener()};
  std::atomic<Index> failures = 0;
  const auto attempt = [&](Index file, const Request& request, const std::function<void()>& work) {
    const log::Scope scope(&callbacks.log);
    try {
      work();
    } catch (const std::exception& error) {
      ++failures;
      listener(file, request.output.path, report_failure(request, as_error(error)));
    }
  };
  // Each session flushes its last file on a thread of its own, while it computes the next.
  const auto count = static_cast<int>(sessions_.size());
  std::vector<std::jthread> flushes(count);
  ThreadPool(count).for_each_on_workers(size(), count, [&](Index file, int session) {
    const Request request = request_for(files_[file]);
    attempt(file, request, [&] {
      refuse_inputs_as_outputs(request);
      Publish publish = sessions_[session].compute(request, callbacks);
      flushes[session] = {};
      flushes[session] = std::jthread([&, file, request, publish = std::move(publish)] {
        attempt(file, request, [&] { listener(file, request.output.path, publish()); });
      });
    });
  });
  flushes.clear();
  return failures;
}

}  // namespace gpuproc
