#pragma once

#include <array>
#include <set>

#include "job/session.hpp"

namespace gpuproc {

struct BatchOptions {
  std::string folder;  ///< Gets an output named after each input's stem.
  std::optional<Index> jobs;
  bool png = false;
  bool csv = false;
  bool every_gpu = false;
  Shard shard;  ///< The share of the files that this process takes.
};

/// One operation over many files, several at a time, on shared threads and devices.
///
/// Only files_read_by() and run() open inputs or start threads. A program can therefore call those
/// in another process, which a damaged file may crash. `file` counts the inputs of all shards.
class Batch {
 public:
  /// Device and inode, by which a file is known under any name.
  using Identity = std::array<std::uintmax_t, 2>;

  /// These functions may be called from any thread.
  struct Listener {
    std::function<void(Index file)> started;
    std::function<void(Index file)> computed;  ///< The job's outputs are about to get their names.
    std::function<void(Index file, const Report& report)> succeeded;
    std::function<void(Index file, const Report& report)> failed;
  };

  /// `model` has no input and no output. Throws Error for what is no fault of any one file.
  Batch(Request model, const std::vector<std::string>& inputs, BatchOptions options,
        const SessionOptions& session);

  [[nodiscard]] Index input_count() const { return length_of(files_); }
  /// This shard's files, in order.
  [[nodiscard]] const std::vector<Index>& share() const { return share_; }
  [[nodiscard]] std::string output_of(Index file) const;

  /// If so, pass files_read_by() of every input to spare(), since one may link to an output.
  [[nodiscard]] bool replaces_files() const;
  [[nodiscard]] std::vector<Identity> files_read_by(Index file) const;
  void spare(const Identity& identity) { spared_.insert(identity); }

  /// Opens the devices and runs `files`. Each that fails costs only itself, and is logged as an
  /// error. Throws Error as the constructor does.
  void run(const std::vector<Index>& files, const Listener& listener);

  /// For a file that was `computed` when its process was lost: its outputs may exist already.
  void allow_overwriting(Index file) { files_[file].half_published = true; }
  /// For a file that cost its process: removes what that left, and logs `error`.
  [[nodiscard]] Report give_up(Index file, const Error& error) const;

 private:
  struct File {
    std::string input;
    std::string stem;
    bool half_published = false;
  };

  void take_share_of(const std::vector<std::string>& inputs);
  void open_sessions(Index files);
  void make_folder() const;
  [[nodiscard]] Request request_for(Index file) const;
  /// The existing files that --overwrite would replace or remove for `request`.
  [[nodiscard]] std::map<Identity, std::string> replaced_by(const Request& request) const;
  [[nodiscard]] Report report_failure(const Request& request, const Error& error) const;

  Request model_;
  BatchOptions options_;
  SessionOptions session_options_;
  std::string suffix_;
  std::vector<File> files_;
  std::vector<Index> share_;
  std::set<Identity> spared_;     ///< What the jobs of all shards read.
  std::deque<Session> sessions_;  ///< One for each job that runs at once.
};

}  // namespace gpuproc
