#include "apps/gpuproc/launcher.hpp"

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"

namespace gpuproc {
namespace {

constexpr Index kMostShards = Index{1} << 30;

std::string text_of(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return text != nullptr ? text : "";
}

std::optional<Index> variable(const char* name) {
  const std::string text = text_of(name);
  if (text.empty()) return std::nullopt;
  const std::optional<Index> value = parse_integer(text);
  if (!value || *value < 0 || *value > kMostShards) {
    throw UsageError("{} is '{}', which is no task number; pass K/N", name, text);
  }
  return value;
}

std::optional<Rank> rank_from(const char* launcher, const char* rank, const char* size,
                              const char* local_rank) {
  const std::optional<Index> index = variable(rank);
  const std::optional<Index> count = variable(size);
  if (!index || !count) return std::nullopt;
  if (*index >= *count) throw UsageError("{}={} is not below {}={}", rank, *index, size, *count);
  return Rank{*index, *count, variable(local_rank).value_or(*index), launcher};
}

/// Slurm starts a batch script as it does rank 0 of a step, and sbatch hands on the variables of
/// any step that it was called in. So the script of a job that was submitted from inside srun looks
/// like the first of several ranks, although it runs once.
bool step_is_inherited() {
  if (!variable("SLURM_STEP_NUM_TASKS") || variable("SLURM_PROCID") != 0) return false;
  // The daemon that started this task says in its title what the task is: [JOB.batch] or [JOB.0].
  if (const std::optional<Index> task = variable("SLURM_TASK_PID")) {
    const std::string parent = value_after(fmt::format("/proc/{}/status", *task), "PPid");
    const std::string title = value_after("/proc/" + parent + "/cmdline", "slurmstepd");
    if (title.starts_with("[")) return title.find(".batch") != std::string::npos;
  }
  // A container hides that. But Slurm has written the ranks on this node and the job's nodes
  // afresh, and they may contradict the step's.
  const std::string ranks_here = text_of("SLURM_GTIDS");
  const std::string layout = text_of("SLURM_STEP_TASKS_PER_NODE");  // "4(x2),3"
  const std::optional<Index> step_nodes = variable("SLURM_STEP_NUM_NODES");
  std::optional<Index> on_first_node = parse_integer(layout.substr(0, layout.find_first_of("(,")));
  if (step_nodes == 1) on_first_node = variable("SLURM_STEP_NUM_TASKS");
  const bool too_few_ranks = ranks_here == "0" && variable("SLURM_NODEID").value_or(0) == 0 &&
                             on_first_node.value_or(1) > 1;
  // The step of a heterogeneous job counts the nodes of all its components.
  return too_few_ranks ||
         (!variable("SLURM_HET_SIZE") &&
          step_nodes.value_or(0) > variable("SLURM_JOB_NUM_NODES").value_or(kHuge));
}

/// mpirun comes first: its ranks inherit Slurm's variables from the script that started it.
std::optional<Rank> launched_rank() {
  if (auto rank = rank_from("Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                            "OMPI_COMM_WORLD_LOCAL_RANK")) {
    return rank;
  }
  if (variable("MPI_LOCALRANKID")) {
    if (auto rank = rank_from("MPICH", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID")) return rank;
  }
  if (step_is_inherited()) return std::nullopt;  // And so are any PMI variables that srun set.
  if (auto rank = rank_from("PMI", "PMI_RANK", "PMI_SIZE", "SLURM_LOCALID")) return rank;
  if (auto rank = rank_from("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"))
    return rank;
  // A batch script has these two as well, with a rank of 0.
  if (variable("SLURM_PROCID") == 0) return std::nullopt;
  return rank_from("srun", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID");
}

/// sbatch hands an array task's variables on to a plain job that the task submits, and nothing in
/// that job's environment tells it from a task, since each task has a job number of its own too.
/// So Slurm is asked.
bool array_is_inherited() {
  const std::optional<Index> job = parse_integer(text_of("SLURM_JOB_ID"));
  const std::optional<Index> array = parse_integer(text_of("SLURM_ARRAY_JOB_ID"));
  if (!job || !array || job == array) return false;
  const std::string command = fmt::format("scontrol --oneliner show job {} 2>/dev/null", *job);
  // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c): the command holds only a number.
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "re"), pclose);
  std::string answer(256, '\0');
  answer.resize(pipe ? std::fread(answer.data(), 1, answer.size(), pipe.get()) : 0);
  const std::string start = fmt::format("JobId={} ", *job);
  if (answer.starts_with(start)) return !answer.starts_with(start + "ArrayJobId=");
  throw UsageError(
      "scontrol does not say whether job {} is a task of the array {}, or was only submitted by "
      "one; pass K/N",
      *job, *array);
}

/// An array may start anywhere and have any step, but a task cannot tell its place in a list.
std::optional<Rank> array_task() {
  const std::optional<Index> id = variable("SLURM_ARRAY_TASK_ID");
  if (!id || array_is_inherited()) return std::nullopt;
  const std::optional<Index> first = variable("SLURM_ARRAY_TASK_MIN");
  const std::optional<Index> last = variable("SLURM_ARRAY_TASK_MAX");
  std::optional<Index> count = variable("SLURM_ARRAY_TASK_COUNT");
  const Index step = std::max<Index>(variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  if (first && (last || count)) {
    const Index spanned = last ? (*last - *first) / step + 1 : *count;
    const Index index = (*id - *first) / step;
    if (count.value_or(spanned) == spanned && *id >= *first && (*id - *first) % step == 0 &&
        index < spanned) {
      return Rank{index, spanned, index, "Slurm's job array"};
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
  const std::optional<Rank> rank = launched_rank();
  if (task && rank) {
    return {task->index * rank->count + rank->index, task->count * rank->count,
            task->index * rank->count + rank->place_on_node,
            task->launcher + " and " + rank->launcher};
  }
  if (task) return *task;
  if (rank) return *rank;
  if (variable("SLURM_PROCID") == 0) {
    Rank script{.launcher = "Slurm's batch script"};
    if (const Index tasks = variable("SLURM_NTASKS").value_or(1); tasks > 1) {
      script.doubt = fmt::format(
          "the job has {} tasks, but srun did not start this process, so it does all the work",
          tasks);
    }
    return script;
  }
  throw UsageError("auto found no variables of Slurm, Open MPI or MPICH; pass K/N");
}

}  // namespace gpuproc
