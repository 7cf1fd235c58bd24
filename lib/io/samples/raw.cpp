#include "core/error.hpp"
#include "io/read/read_context.hpp"
#include "io/samples/sample_file.hpp"
#include "io/samples/wav.hpp"

namespace gpuproc {
namespace {

/// The samples behind a WAV file's header, which must be of the `given` type.
SampleLayout samples_of_wav(const std::filesystem::path& path, const Encoding& given,
                            ReadContext& context) {
  SampleLayout layout = wav_layout(path, context);
  const Index real_channels =
      context.options.raw_channels.value_or(1) * (given.is_complex() ? 2 : 1);
  if (layout.has_three_bytes || layout.encoding.scalar != given.scalar ||
      layout.encoding.swapped != given.swapped ||
      element_count(layout.shape) != layout.shape[0] * real_channels) {
    throw UsageError(About{"raw"},
                     "{} is a WAV file of another type than --raw says; leave that out",
                     path.string());
  }
  layout.encoding = given;
  return layout;
}

ContainerPtr open_raw(const Place& place, const ContextPtr& context) {
  const InputOptions& options = context->options;
  const auto file = open_for_samples(place.path, *context);
  const Index offset = options.raw_offset.value_or(0);
  SampleLayout layout{.encoding = parse_sample_type(options.raw_type.value()).value(),
                      .extents = {{file, offset, file->size() - offset}}};
  if (!options.raw_offset) {
    std::string start(std::min<Index>(file->size(), 6), '\0');
    file->read(0, length_of(start), reinterpret_cast<std::byte*>(start.data()));
    if (start == "\x93NUMPY" || is_hdf5(place.path) || place.path.extension() == ".sigmf") {
      throw UsageError(About{"raw"}, "{} has a header, which is no samples; leave --raw out",
                       place.path.string());
    }
    if (is_wav(place.path)) layout = samples_of_wav(place.path, layout.encoding, *context);
  }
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
