#pragma once

#include "job/session.hpp"

namespace gpuproc {

struct BatchOptions {
  std::string folder;  ///< Gets an output named after each input's stem.
  std::optional<Index> jobs;
  bool png = false;
  bool csv = false;
  bool every_gpu = false;
  Shard shard;  ///< Of the files.
};

/// One operation over many files, several at a time, on shared threads and devices.
class Batch {
 public:
  /// Gets each job's report, or that of its failure, from any thread. `file` counts this shard's
  /// files.
  using Listener = std::function<void(Index file, const std::string& output, const Report& report)>;

  /// `model` has no input and no output. Opens the devices. Throws Error for what is no fault of
  /// any one file.
  Batch(Request model, const std::vector<std::string>& inputs, BatchOptions options,
        const SessionOptions& session);

  [[nodiscard]] Index size() const { return length_of(files_); }
  /// Returns how many files failed. Each costs only itself, and is logged as an error.
  Index run(const Listener& listener);

 private:
  struct File {
    std::string input;
    std::string stem;
  };
  /// Device and inode, by which a file is known under any name.
  using Identity = std::pair<std::uintmax_t, std::uintmax_t>;

  void take_share_of(const std::vector<std::string>& inputs);
  void open_sessions(SessionOptions options);
  [[nodiscard]] Request request_for(const File& file) const;
  void refuse_inputs_as_outputs(const Request& request) const;
  [[nodiscard]] Report report_failure(const Request& request, const Error& error) const;

  Request model_;
  BatchOptions options_;
  std::string suffix_;
  std::vector<File> files_;
  std::vector<Identity> input_identities_;  ///< Sorted, and of all shards.
  std::deque<Session> sessions_;            ///< One for each job that runs at once.
};

}  // namespace gpuproc
