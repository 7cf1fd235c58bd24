#include "apps/gpuproc/delivery.hpp"

#include "core/log.hpp"
#include "io/part_file.hpp"
#include "io/part_reader.hpp"

namespace gpuproc {
namespace {

constexpr Index kFinalPassMemory = 256 * kMiB;

}  // namespace

Delivery::Delivery(const Command& command, const JobOptions& options, const Inputs& inputs,
                   bool directory)
    : final_pass_(command.final_pass),
      write_(options.write),
      max_memory_(options.run.max_memory.value_or(kFinalPassMemory)),
      staged_(options.output, options.publishing(directory)),
      companions_(command, options, inputs) {
  // A copy of an output under another name does not own the parts.
  const std::optional<PartSet> earlier = parts_behind(options.output, inputs.pool());
  if (earlier && earlier->output == options.output) retire(*earlier, &inputs);
}

void Delivery::check(const Command& command, const JobOptions& options, const Inputs& inputs,
                     bool directory) {
  // A batch makes its folder, but not in a dry run.
  std::error_code unknown;
  const std::filesystem::path folder = std::filesystem::path(options.output).parent_path();
  if (options.in_batch && !std::filesystem::exists(folder, unknown)) return;
  StagedPath::check_target(options.output, options.publishing(directory));
  Companions::check(command, options, inputs);
}

void Delivery::retire(const PartSet& set, const Inputs* spared) {
  for (Index part = 0; part < set.count; ++part) {
    if (spared == nullptr || !spared->includes(set.path(part))) retired_.emplace_back(set, part);
  }
}

void Delivery::keep(const PartSet& set) {
  std::erase_if(retired_, [&](const auto& part) { return part.first == set; });
}

void Delivery::write_view(const Layout& layout, const PartSet& set) {
  write_virtual(staged_, layout, set);
  keep(set);
  viewed_ = set;
  viewed_layout_ = layout;
  for (Axis& axis : viewed_layout_.axes) axis.value = nullptr;  // It may refer to the operation.
}

Attributes Delivery::complete(ThreadPool& pool) {
  Attributes facts;
  if (final_pass_ != nullptr) {
    std::unique_ptr<Results> results = reopen_hdf5(staged_, write_, pool);
    if (viewed_) {
      results = reading_from_parts(std::move(results), *viewed_, viewed_layout_, max_memory_, pool);
    }
    facts = final_pass_(*results, max_memory_, pool);
  }
  companions_.make(staged_.temporary(), pool);
  return facts;
}

void Delivery::publish() {
  companions_.publish();
  staged_.publish();
  for (const auto& [set, part] : retired_) {
    std::error_code error;
    std::filesystem::remove(set.path(part), error);
    if (error) log::warning("cannot remove {}: {}", set.path(part).string(), error.message());
  }
}

}  // namespace gpuproc
