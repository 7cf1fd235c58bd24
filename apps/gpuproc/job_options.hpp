#pragma once

#include <string>

#include "apps/gpuproc/arguments.hpp"
#include "apps/gpuproc/shard.hpp"
#include "device/choice.hpp"
#include "io/inputs.hpp"
#include "io/output.hpp"
#include "pipeline/pipeline.hpp"

namespace gpuproc {

/// The options that every processing command has.
struct JobOptions {
  std::string input;
  std::string output;
  std::string csv;
  std::string png;
  DeviceChoice device;
  bool every_gpu = false;
  std::optional<Index> parts;
  std::optional<Shard> shard;
  int threads = usable_cpus();
  InputOptions read;
  RunOptions run;
  WriteOptions write;
  bool overwrite = false;
  bool skip_existing = false;
  bool no_sync = false;
  bool dry_run = false;
  bool json = false;
  bool quiet = false;
  bool verbose = false;
  bool in_batch = false;  ///< The batch names the files, and takes the shard for itself.

  /// All but --csv and --png; outside a batch, with IN and OUT.
  void declare(Arguments& arguments);
  /// Only those about writing and reporting, for tools that make a file.
  void declare_output(Arguments& arguments);
  void declare_companions(Arguments& arguments, bool has_table);
  void declare_memory(Arguments& arguments);

  /// See StartingDevice.
  [[nodiscard]] std::optional<Index> gpu_turn() const {
    return shard ? std::optional(shard->place_on_node) : std::nullopt;
  }
  void set_log_level() const;
  [[nodiscard]] PublishOptions publishing(bool directory = false) const {
    return {.overwrite = overwrite, .sync = !no_sync, .directory = directory};
  }
};

}  // namespace gpuproc
