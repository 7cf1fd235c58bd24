#pragma once

#include "pipeline/computation.hpp"
#include "pipeline/workspace.hpp"

namespace gpuproc {

/// The time that each stage was busy. The stages overlap, so the sum exceeds the run's time.
struct StageSeconds {
  double read = 0;
  double compute = 0;
  double write = 0;
};

/// Gets the fraction of the run that has been handed to the device. If it throws, the run stops.
using Progress = std::function<void(double)>;

/// The one read -> upload -> compute -> download -> write loop, in a workspace reserved for `plan`.
/// The first error stops every stage, and is rethrown once the streams are drained.
StageSeconds run_stages(const Plan& plan, const Layout& layout, const StepReader& read_step,
                        Workspace& workspace, Sink& sink, const Progress& progress);

}  // namespace gpuproc
