#pragma once

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/console.hpp"
#include "apps/gpuproc/launcher.hpp"
#include "job/session.hpp"

namespace gpuproc {

/// The command line of a job, as a request and the session to run it in.
struct JobArguments {
  Request request;
  SessionOptions session;
  ConsoleOptions console;
  bool every_gpu = false;    ///< --device cuda:all
  std::optional<Rank> rank;  ///< --shard auto

  /// Adds the options that every processing command has, to a `table` that has the request's.
  void declare_around(OptionTable& table);

  /// Parses the words after the name of request.operation; those of a batch have no IN and OUT.
  /// Options that are not given stay as they are. False if the help was printed instead.
  [[nodiscard]] bool parse(Arguments& arguments, const Words& words);

  /// Once `arguments` are parsed: no output may replace the file of their --config.
  void spare_config_file(const Arguments& arguments);
};

}  // namespace gpuproc
