#include "pipeline/stages.hpp"

#include <chrono>
#include <exception>
#include <thread>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/start_thread.hpp"
#include "core/stretches.hpp"
#include "device/trace.hpp"
#include "pipeline/queue.hpp"

namespace gpuproc {
namespace {

/// Adds the length of its life to a total.
class Stopwatch {
 public:
  explicit Stopwatch(double& total) : total_(total) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_ += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  double& total_;
  Clock::time_point start_ = Clock::now();
};

/// Slots circulate: the reader fills and uploads an input slot, the submitter queues its work and
/// hands it back with the event to wait for; output slots pass between the submitter and the
/// writer.
class Stages {
 public:
  Stages(const Plan& plan, const Layout& layout, Workspace& workspace)
      : plan_(plan), layout_(layout), workspace_(workspace) {
    for (int slot = 0; slot < plan.input_slots; ++slot) free_inputs_.push({slot});
    for (int slot = 0; slot < plan.output_slots; ++slot) free_outputs_.push(slot);
  }

  StageSeconds run(const StepReader& read_step, Sink& sink, const Progress& progress) {
    std::jthread reader;
    std::jthread writer;
    stop_on_error([&] {
      if (!read_next(read_step)) {  // With one step nothing can overlap, and threads only delay.
        submit(sink, progress);
        return write(sink);
      }
      reader = start_thread([&] {
        stop_on_error([&] {
          while (read_next(read_step)) {
          }
        });
      });
      writer = start_thread([&] { stop_on_error([&] { write(sink); }); });
      submit(sink, progress);
    });
    reader = {};
    writer = {};
    if (failure_) {
      workspace_.drain();
      std::rethrow_exception(failure_);
    }
    free_inputs_.close();
    while (const std::optional<UsedInput> input = free_inputs_.pop()) finish(*input);
    return seconds_;
  }

 private:
  struct UsedInput {
    int slot = 0;
    EventPtr started;
    EventPtr computed;
  };
  struct FilledInput {
    int slot = 0;
    Step step;
    double progress = 0;
    EventPtr uploaded;  // Null if there was nothing to upload.
  };
  struct FilledOutput {
    int slot = 0;
    Step step;
    EventPtr downloaded;
  };

  void stop_on_error(const std::function<void()>& stage) noexcept {
    const log::Scope scope(listener_);
    try {
      stage();
    } catch (...) {
      std::call_once(failed_, [this] { failure_ = std::current_exception(); });
      free_inputs_.abandon();
      filled_inputs_.abandon();
      free_outputs_.abandon();
      filled_outputs_.abandon();
    }
  }

  void finish(const UsedInput& input) {
    if (!input.computed) return;
    input.computed->wait();
    seconds_.compute += input.computed->seconds_since(*input.started);
  }

  /// Fills an input slot. Returns whether a further step follows.
  bool read_next(const StepReader& read_step) {
    if (chunk_ < plan_.chunk_count) {
      const std::optional<UsedInput> input = free_inputs_.pop();
      if (!input) return false;
      finish(*input);
      const TraceRange trace("read");
      const Stopwatch stopwatch(seconds_.read);
      Step step = read_step(plan_.chunk(chunk_), step_, workspace_.input(input->slot).host());
      if (++step_ >= step.steps_in_chunk) {
        step_ = 0;
        ++chunk_;
      }
      const double chunks_done =
          static_cast<double>(chunk_) +
          static_cast<double>(step_) / static_cast<double>(step.steps_in_chunk);
      // The submitter may wait for its kernels, and the next step's values arrive meanwhile.
      EventPtr uploaded = upload(workspace_.input(input->slot), step.input_bytes);
      filled_inputs_.push({input->slot, std::move(step),
                           chunks_done / static_cast<double>(plan_.chunk_count),
                           std::move(uploaded)});
    }
    if (chunk_ == plan_.chunk_count) filled_inputs_.close();
    return chunk_ < plan_.chunk_count;
  }

  void submit(Sink& sink, const Progress& progress) {
    std::optional<int> output;
    while (std::optional<FilledInput> input = filled_inputs_.pop()) {
      if (!output) output = free_outputs_.pop();
      if (!output) return;
      Stream& stream = workspace_.compute_stream();
      if (input->uploaded) stream.wait_for(input->uploaded);
      const EventPtr started = stream.record();
      compute(input->step, input->slot, *output);
      const EventPtr computed = stream.record();
      free_inputs_.push({input->slot, started, computed});
      if (Step& step = input->step; !step.results.empty() || step.collect) {
        EventPtr downloaded = deliver(workspace_.output(*output), step, computed, sink);
        step.prepare = step.compute = nullptr;
        filled_outputs_.push({*output, std::move(step), std::move(downloaded)});
        output.reset();
      }
      if (progress) progress(input->progress);
    }
    filled_outputs_.close();
  }

  void compute(const Step& step, int input, int output) {
    const TraceRange trace("compute");
    const StepMemory memory{workspace_.input(input).device.get(),
                            workspace_.output(output).device.get(), workspace_.resident(),
                            workspace_.input(input).host()};
    if (step.prepare) step.prepare(memory, workspace_.compute_stream());
    step.compute(memory, workspace_.compute_stream());
  }

  EventPtr upload(const Slot& slot, Index bytes) {
    if (bytes > plan_.footprint.input) throw InternalError("a step read past its buffer");
    if (!slot.staging || bytes == 0) return nullptr;
    const TraceRange trace("upload");
    Stream& stream = workspace_.upload_stream();
    // The small uploads of the step that is computing can pass between these pieces.
    constexpr Index kPiece = 4 * kMiB;
    for (Index first = 0; first < bytes; first += kPiece) {
      stream.copy(slot.device.get() + first, slot.staging.get() + first,
                  std::min(kPiece, bytes - first));
    }
    return stream.record();
  }

  /// Brings the results to the host, or to the sink's own memory on the device.
  EventPtr deliver(const Slot& slot, const Step& step, const EventPtr& computed, Sink& sink) {
    const TraceRange trace("download");
    Stream& stream = workspace_.download_stream();
    stream.wait_for(computed);
    std::vector<Range> wanted;
    if (step.collected_bytes > 0) wanted.push_back({0, step.collected_bytes});
    for (const auto& [block, offset] : step.results) {
      const Index end =
          offset + block.elements() * size_of(layout_.datasets.at(block.dataset).type);
      if (end > plan_.footprint.output) throw InternalError("a result lies past its buffer");
      if (block.elements() == 0) continue;
      const Sink::Delivery delivery = sink.delivery(block.dataset);
      if (delivery.on_device) sink.write_on_device(block, slot.device.get() + offset, stream);
      if (delivery.on_host) wanted.push_back({offset, end});
    }
    constexpr Index kBytesOfOneCall = 256 * kKiB;
    for (const Range bytes : merged(std::move(wanted), kBytesOfOneCall)) {
      download(slot, bytes, stream);
    }
    return stream.record();
  }

  void download(const Slot& slot, Range bytes, Stream& stream) const {
    if (bytes.end > plan_.footprint.output) throw InternalError("findings lie past their buffer");
    if (!slot.staging) return;
    stream.copy(slot.staging.get() + bytes.begin, slot.device.get() + bytes.begin, bytes.size());
  }

  void collect(const Slot& slot, const Step& step) const {
    const Index bytes = step.bytes_to_collect ? step.bytes_to_collect(slot.host()) : 0;
    if (bytes > step.collected_bytes) {
      Stream& stream = workspace_.collecting_stream();
      download(slot, {step.collected_bytes, bytes}, stream);
      stream.record()->wait();
    }
    step.collect(slot.host());
  }

  void write(Sink& sink) {
    while (const std::optional<FilledOutput> output = filled_outputs_.pop()) {
      output->downloaded->wait();
      const TraceRange trace("write");
      const Stopwatch stopwatch(seconds_.write);
      const Slot& slot = workspace_.output(output->slot);
      if (output->step.collect) collect(slot, output->step);
      for (const auto& [block, offset] : output->step.results) {
        if (block.elements() == 0 || !sink.delivery(block.dataset).on_host) continue;
        sink.write(block, slot.host() + offset);
      }
      free_outputs_.push(output->slot);
    }
  }

  const Plan& plan_;
  const Layout& layout_;
  Workspace& workspace_;
  const log::Listener* listener_ = log::listener();
  Index chunk_ = 0;  // With step_, what is read next.
  Index step_ = 0;
  Queue<UsedInput> free_inputs_;
  Queue<FilledInput> filled_inputs_;
  Queue<int> free_outputs_;
  Queue<FilledOutput> filled_outputs_;
  std::once_flag failed_;
  std::exception_ptr failure_;
  StageSeconds seconds_;
};

}  // namespace

StageSeconds run_stages(const Plan& plan, const Layout& layout, const StepReader& read_step,
                        Workspace& workspace, Sink& sink, const Progress& progress) {
  return Stages(plan, layout, workspace).run(read_step, sink, progress);
}

}  // namespace gpuproc
