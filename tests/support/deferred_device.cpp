#include "tests/support/deferred_device.hpp"

#include <atomic>
#include <cstring>
#include <deque>

#include "core/error.hpp"
#include "core/random.hpp"
#include "device/cpu/host.hpp"

namespace gpuproc {
namespace {

struct Task {
  std::function<void()> run;
  std::shared_ptr<bool> after;  // Null, or an event that must have happened.
};
using Queue = std::deque<Task>;

class Scheduler {
 public:
  explicit Scheduler(const DeferredOptions& options) : options_(options), random_(options.seed) {}

  std::shared_ptr<Queue> add_queue() {
    const std::scoped_lock lock(mutex_);
    return queues_.emplace_back(std::make_shared<Queue>());
  }

  void remove_queue(const std::shared_ptr<Queue>& queue) {
    run_until([&] { return queue->empty(); });
    const std::scoped_lock lock(mutex_);
    std::erase(queues_, queue);
  }

  void push(Queue& queue, Task task) {
    const std::scoped_lock lock(mutex_);
    queue.push_back(std::move(task));
  }

  void count_call() {
    if (calls_++ == options_.failing_call) throw DeviceError("planted failure");
  }

  void run_until(const std::function<bool()>& done) {
    const std::scoped_lock lock(mutex_);
    while (!done()) {
      Queue& queue = *queues_[random_.bits(draws_++) % queues_.size()];
      if (queue.empty() || (queue.front().after && !*queue.front().after)) continue;
      const Task task = std::move(queue.front());
      queue.pop_front();
      if (task.run) task.run();
    }
  }

 private:
  DeferredOptions options_;
  RandomField random_;
  Index draws_ = 0;
  std::atomic<Index> calls_{0};
  std::mutex mutex_;
  std::vector<std::shared_ptr<Queue>> queues_;
};

struct DeferredEvent final : Event {
  explicit DeferredEvent(Scheduler& owner) : scheduler(owner) {}
  void wait() override {
    scheduler.run_until([this] { return *happened; });
  }
  [[nodiscard]] double seconds_since(const Event& /*earlier*/) const override { return 0; }

  Scheduler& scheduler;
  std::shared_ptr<bool> happened = std::make_shared<bool>(false);
};

class DeferredStream final : public Stream {
 public:
  DeferredStream(Scheduler& scheduler, ThreadPool& pool)
      : scheduler_(scheduler), pool_(pool), queue_(scheduler.add_queue()) {}
  ~DeferredStream() override { scheduler_.remove_queue(queue_); }

  void copy(void* to, const void* from, Index bytes) override {
    call([=] { std::memcpy(to, from, bytes); });
  }
  void fill(void* to, std::byte value, Index bytes) override {
    call([=] { std::memset(to, static_cast<int>(value), bytes); });
  }
  void run(Work work) override {
    call([this, work] { work.on_cpu(pool_); });
  }
  EventPtr record() override {
    auto event = std::make_shared<DeferredEvent>(scheduler_);
    scheduler_.push(*queue_, {[happened = event->happened] { *happened = true; }});
    return event;
  }
  void wait_for(const EventPtr& event) override {
    scheduler_.push(*queue_, {{}, dynamic_cast<DeferredEvent&>(*event).happened});
  }

 private:
  void call(std::function<void()> work) {
    scheduler_.count_call();
    scheduler_.push(*queue_, {std::move(work)});
  }

  Scheduler& scheduler_;
  ThreadPool& pool_;
  std::shared_ptr<Queue> queue_;
};

class DeferredDevice final : public Device {
 public:
  DeferredDevice(ThreadPool& pool, const DeferredOptions& options)
      : Device(pool), options_(options), scheduler_(options) {}

  [[nodiscard]] std::string name() const override { return "deferred"; }
  [[nodiscard]] Backend backend() const override { return Backend::cpu; }
  [[nodiscard]] bool shares_host_memory() const override { return false; }
  [[nodiscard]] Index usable_memory() const override {
    return options_.advertised.value_or(options_.capacity) - used_;
  }

  Buffer allocate(Index bytes) override {
    if (used_ + bytes > options_.capacity) throw OutOfMemory("the deferred device is full");
    used_ += bytes;
    const std::shared_ptr<std::byte> memory = allocate_staging(bytes);
    return {memory.get(), [this, memory, bytes](std::byte* /*data*/) { used_ -= bytes; }};
  }

  Buffer allocate_staging(Index bytes) override {
    Buffer memory = allocate_host(bytes);
    std::memset(memory.get(), 0xff, bytes);
    return memory;
  }

  std::unique_ptr<Stream> make_stream() override {
    return std::make_unique<DeferredStream>(scheduler_, pool());
  }

 private:
  DeferredOptions options_;
  Scheduler scheduler_;
  std::atomic<Index> used_{0};
};

}  // namespace

std::unique_ptr<Device> make_deferred_device(ThreadPool& pool, DeferredOptions options) {
  return std::make_unique<DeferredDevice>(pool, options);
}

}  // namespace gpuproc
