#include "apps/gpuproc/launcher.hpp"

#include <cstdlib>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

constexpr Index kMostShards = Index{1} << 30;

std::optional<Index> variable(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  if (text == nullptr || *text == 0) return std::nullopt;
  const std::optional<Index> value = parse_integer(text);
  if (!value || *value < 0 || *value > kMostShards) {
    throw UsageError("{} is '{}', which is no task number; pass K/N", name, text);
  }
  return value;
}

std::optional<Rank> rank_from(const char* rank, const char* size, const char* local_rank) {
  const std::optional<Index> index = variable(rank);
  const std::optional<Index> count = variable(size);
  if (!index || !count) return std::nullopt;
  if (*index >= *count) throw UsageError("{}={} is not below {}={}", rank, *index, size, *count);
  return Rank{*index, *count, variable(local_rank).value_or(*index)};
}

/// mpirun comes first: its ranks inherit Slurm's variables from the script that started it.
std::optional<Rank> launched_rank(bool in_array) {
  if (auto rank =
          rank_from("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK")) {
    return rank;
  }
  const char* local = variable("MPI_LOCALRANKID") ? "MPI_LOCALRANKID" : "SLURM_LOCALID";
  if (auto rank = rank_from("PMI_RANK", "PMI_SIZE", local)) return rank;
  if (auto rank = rank_from("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")) return rank;
  // A batch script has these too, although it runs once, so in an array they prove nothing.
  return in_array ? std::nullopt : rank_from("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID");
}

/// An array may start anywhere and have any step, but a task cannot tell its place in a list.
std::optional<Rank> array_task() {
  const std::optional<Index> id = variable("SLURM_ARRAY_TASK_ID");
  if (!id) return std::nullopt;
  const std::optional<Index> first = variable("SLURM_ARRAY_TASK_MIN");
  const std::optional<Index> last = variable("SLURM_ARRAY_TASK_MAX");
  std::optional<Index> count = variable("SLURM_ARRAY_TASK_COUNT");
  const Index step = std::max<Index>(variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  if (first && (last || count)) {
    const Index spanned = last ? (*last - *first) / step + 1 : *count;
    const Index index = (*id - *first) / step;
    if (count.value_or(spanned) == spanned && *id >= *first && (*id - *first) % step == 0 &&
        index < spanned) {
      return Rank{index, spanned, index};
    }
  }
  throw UsageError(
      "Slurm's variables do not place task {} in an evenly spaced array, such as --array=1-8; "
      "pass K/N",
      *id);
}

}  // namespace

Rank rank_from_launcher() {
  const std::optional<Rank> task = array_task();
  const std::optional<Rank> rank = launched_rank(task.has_value());
  if (task && rank) {
    return {task->index * rank->count + rank->index, task->count * rank->count,
            task->index * rank->count + rank->place_on_node};
  }
  if (task) return *task;
  if (rank) return *rank;
  throw UsageError("auto found no variables of Slurm, Open MPI or MPICH; pass K/N");
}

}  // namespace gpuproc
