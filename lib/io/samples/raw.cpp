#include "core/error.hpp"
#include "io/read/read_context.hpp"
#include "io/samples/sample_file.hpp"

namespace gpuproc {
namespace {

ContainerPtr open_raw(const Place& place, const ContextPtr& context) {
  const InputOptions& options = context->options;
  const auto file = open_for_samples(place.path, *context);
  const Index offset = options.raw_offset.value_or(0);
  SampleLayout layout{.encoding = parse_sample_type(options.raw_type.value()).value(),
                      .extents = {{file, offset, file->size() - offset}}};
  layout.shape_as_recording(place.path, options.raw_channels.value_or(1));
  return std::make_shared<SampleFile>(place.path, std::move(layout), context);
}

}  // namespace

// Nothing marks such a file, so only --raw chooses this format.
const Format formats::kRaw{.name = "bare samples",
                           .for_each_file = [](const std::filesystem::path& path,
                                               const FileVisitor& visit) { visit(path); },
                           .open = open_raw,
                           .describe = describe_samples};

}  // namespace gpuproc
