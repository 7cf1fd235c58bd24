// Times a processing command's kernels alone, on data that is already on the device, as the
// benchmark's peers are timed. Like theirs, its pulses are already converted, judged and cleaned:
//  kernel_timer REPEATS COMMAND IN OUT [options]
// Prints the median seconds of all the job's steps as JSON, and writes what they made to OUT.

#include "apps/gpuproc/job_arguments.hpp"
#include "apps/gpuproc/process.hpp"
#include "pipeline/pipeline.hpp"

namespace gpuproc {
namespace {

/// Every step of a job, each with an input buffer of its own.
class Replay {
 public:
  Replay(const Computation& computation, const Plan& plan, Device& device)
      : plan_(plan),
        read_step_(computation.start(plan.tiling, device)),
        staging_(device.allocate_staging(std::max(plan.footprint.input, plan.footprint.output))),
        output_(device.allocate(plan.footprint.output)),
        resident_(device.allocate(plan.footprint.resident)),
        busy_(device.shares_host_memory() ? Buffer() : device.allocate(kBusyBytes)),
        stream_(device.make_stream()) {
    for (Index chunk = 0; chunk < plan.chunk_count; ++chunk) {
      for (Index index = 0, count = 1; index < count; ++index) {
        Step step = read_step_(plan.chunk(chunk), index, staging_.get());
        count = step.steps_in_chunk;
        Buffer original = device.allocate(step.input_bytes);
        stream_->copy(original.get(), staging_.get(), step.input_bytes);
        stream_->record()->wait();
        steps_.push_back(
            {std::move(step), std::move(original), device.allocate(plan.footprint.input)});
      }
    }
  }

  /// A step that prepares its input must do so just before it computes, and waits for the stream
  /// meanwhile. So such steps are timed one by one, without that.
  double seconds() {
    restore_inputs();
    std::vector<std::pair<EventPtr, EventPtr>> spans;
    for (const Loaded& loaded : steps_) {
      if (loaded.step.prepare) prepare(loaded);
      if (loaded.step.prepare || spans.empty()) spans.emplace_back(stream_->record(), nullptr);
      loaded.step.compute(memory_of(loaded), *stream_);
      if (loaded.step.prepare || &loaded == &steps_.back()) spans.back().second = stream_->record();
    }
    double total = 0;
    for (const auto& [start, end] : spans) {
      end->wait();
      total += end->seconds_since(*start);
    }
    return total;
  }

  void write(Sink& sink) {
    restore_inputs();
    for (const Loaded& loaded : steps_) {
      if (loaded.step.prepare) prepare(loaded);
      loaded.step.compute(memory_of(loaded), *stream_);
      if (loaded.step.results.empty()) continue;
      stream_->copy(staging_.get(), output_.get(), plan_.footprint.output);
      stream_->record()->wait();
      for (const FinishedBlock& result : loaded.step.results) {
        if (result.block.elements() > 0) sink.write(result.block, staging_.get() + result.offset);
      }
    }
    sink.close();
  }

 private:
  struct Loaded {
    Step step;
    Buffer original;
    Buffer input;
  };

  /// Kernels may overwrite their input. The copies also keep the device busy while the first
  /// launch is made, so that its latency is not timed.
  void restore_inputs() {
    stream_->fill(output_.get(), std::byte{0xff}, plan_.footprint.output);
    for (const Loaded& loaded : steps_) {
      stream_->copy(loaded.input.get(), loaded.original.get(), loaded.step.input_bytes);
    }
  }

  /// Then it keeps a GPU busy while the step's launches are made, as restore_inputs() does.
  void prepare(const Loaded& loaded) {
    stream_->record()->wait();
    loaded.step.prepare(memory_of(loaded), *stream_);
    for (int i = 0; busy_ && i < kBusyFills; ++i) stream_->fill(busy_.get(), {}, kBusyBytes);
  }

  [[nodiscard]] StepMemory memory_of(const Loaded& loaded) const {
    return {loaded.input.get(), output_.get(), resident_.get(),
            busy_ ? staging_.get() : loaded.input.get()};
  }

  static constexpr int kBusyFills = 2;
  static constexpr Index kBusyBytes = 256 * kMiB;

  Plan plan_;
  StepReader read_step_;
  Buffer staging_;
  Buffer output_;
  Buffer resident_;
  Buffer busy_;  // Empty on the CPU.
  std::vector<Loaded> steps_;
  std::unique_ptr<Stream> stream_;
};

/// Times each computation that it is asked to run, and adds up the medians.
class Timer final : public PassContext {
 public:
  Timer(Index repeats, Session& session, RunOptions options)
      : repeats_(repeats), session_(session), options_(std::move(options)) {}

  void run(const Computation& computation, Sink& sink) override {
    Replay replay(computation,
                  plan_computation(computation, session_.workspaces(1, kHuge).front(), options_),
                  session_.device());
    replay.write(sink);
    std::vector<double> times(repeats_);
    for (double& time : times) time = replay.seconds();
    std::sort(times.begin(), times.end());
    seconds += times[repeats_ / 2];
  }

  [[nodiscard]] ThreadPool& pool() const override { return session_.pool(); }
  [[nodiscard]] Index max_memory() const override { return kGiB; }
  [[nodiscard]] WrittenOutput& output() override {
    throw InternalError("no pass after the rows is timed");
  }
  void check_stop() const override {}

  double seconds = 0;

 private:
  Index repeats_;
  Session& session_;
  RunOptions options_;
};

void time_kernels(Index repeats, std::vector<std::string> words) {
  const Command& command = take_command(words);
  Arguments arguments = command.arguments();
  JobArguments job{.request = {.operation = command.operation}};
  if (!job.parse(arguments, words)) return;
  Session session(job.session);
  Inputs inputs(job.request.inputs, session.pool());
  const std::unique_ptr<Task> task = job.request.make_task();
  const std::unique_ptr<Computation> computation = task->open(inputs);
  Timer timer(repeats, session,
              {.max_memory = job.request.job.max_memory, .chunking = job.request.job.chunking});
  for (const Pass& pass : task->passes()) {
    if (pass.when == Pass::When::before_rows) pass.run(timer);
  }
  StagedPath staged(job.request.output.path, {.overwrite = true, .sync = false});
  timer.run(*computation, *create_hdf5(staged, computation->layout(), {}, session.pool()));
  staged.publish();
  Json::Object report{{"seconds", timer.seconds}};
  append(report, computation->summary());
  print_line(Json(report).text());
}

}  // namespace
}  // namespace gpuproc

int main(int argc, char** argv) {
  try {
    if (argc < 3) throw gpuproc::UsageError("usage: kernel_timer REPEATS COMMAND IN OUT [options]");
    gpuproc::time_kernels(gpuproc::values::count(argv[1]), {argv + 2, argv + argc});
    gpuproc::end_process(0);
  } catch (const std::exception& error) {
    gpuproc::end_process(gpuproc::as_error(error));
  }
}
