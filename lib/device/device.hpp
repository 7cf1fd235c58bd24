#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/index.hpp"
#include "core/thread_pool.hpp"

struct CUstream_st;

namespace gpuproc {

/// Which kernels a device runs.
enum class Backend { cpu, cuda };

/// Memory aligned to at least 256 bytes. It must not outlive its device.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// A point in a stream's work.
class Event {
 public:
  Event() = default;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  virtual ~Event() = default;

  /// Returns once the work before the event is done; throws if it failed.
  virtual void wait() = 0;
  /// Both events have been waited for, and belong to one device.
  [[nodiscard]] virtual double seconds_since(const Event& earlier) const = 0;
};

using EventPtr = std::shared_ptr<Event>;

/// A kernel for each back end; the stream runs its own. See launch() in ops/launch.hpp.
struct Work {
  std::function<void(ThreadPool&)> on_cpu;
  std::function<void(CUstream_st*)> on_cuda;
};

/// Runs work in order, at any time from the call until a later event is waited for. Streams are
/// ordered against each other only by events. Destroying a stream drains it.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  /// Copies bytes between any two places in device memory or staging memory.
  virtual void copy(void* to, const void* from, Index bytes) = 0;
  virtual void fill(void* to, std::byte value, Index bytes) = 0;
  virtual void run(Work work) = 0;
  [[nodiscard]] virtual EventPtr record() = 0;
  /// Holds later work back until `event`, without blocking the caller.
  virtual void wait_for(const EventPtr& event) = 0;
};

/// Safe to use from several threads; each stream belongs to one thread at a time.
class Device {
 public:
  explicit Device(ThreadPool& pool) : pool_(pool) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// "cpu" or "cuda:0".
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Backend backend() const = 0;
  /// If so, the host reads and writes device memory, and nothing is staged.
  [[nodiscard]] virtual bool shares_host_memory() const = 0;
  /// What is free now, less a margin for libraries and other processes.
  [[nodiscard]] virtual Index usable_memory() const = 0;
  /// The most on-chip shared memory that a block of threads can ask for; 0 on a CPU.
  [[nodiscard]] virtual Index shared_memory_per_block() const { return 0; }
  /// GPU multiprocessors, or CPU threads.
  [[nodiscard]] virtual int processors() const { return pool_.threads(); }

  /// Both throw OutOfMemory. Staging memory is host memory that streams can copy from and to.
  [[nodiscard]] virtual Buffer allocate(Index bytes) = 0;
  [[nodiscard]] virtual Buffer allocate_staging(Index bytes) = 0;
  [[nodiscard]] virtual std::unique_ptr<Stream> make_stream() = 0;

  /// Makes this the device of the calling thread's library calls, such as planning an FFT.
  virtual void make_current() const {}

  /// Returns once other libraries' work on CUDA's legacy default stream is done.
  virtual void wait_for_default_stream() const {}
  /// Returns once the work of all libraries on all streams is done.
  virtual void wait_for_all_streams() const {}

  /// Host threads, for reading as well as for CPU kernels.
  [[nodiscard]] ThreadPool& pool() const { return pool_; }

  /// Lends a costly object, such as an FFT plan, to one user at a time. When the last copy of the
  /// pointer goes, the object is kept for the next job with that `key`, which also fixes T.
  template <class T>
  [[nodiscard]] std::shared_ptr<T> borrow(const std::string& key,
                                          const std::function<std::shared_ptr<T>()>& make) {
    return std::static_pointer_cast<T>(borrow_any(key, make));
  }

 private:
  std::shared_ptr<void> borrow_any(const std::string& key,
                                   const std::function<std::shared_ptr<void>()>& make);

  ThreadPool& pool_;
  std::mutex idle_mutex_;
  std::multimap<std::string, std::shared_ptr<void>> idle_;
};

}  // namespace gpuproc
