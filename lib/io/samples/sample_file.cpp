#include "io/samples/sample_file.hpp"

#include <fcntl.h>

#include <bit>
#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/digital_rf/clock.hpp"
#include "io/input.hpp"
#include "io/read/boxes.hpp"
#include "io/read/read_context.hpp"
#include "io/read/tiled_source.hpp"
#include "io/read/views.hpp"

namespace gpuproc {
namespace {

bool is_unsigned(Scalar scalar) {
  return scalar == Scalar::uint8 || scalar == Scalar::uint16 || scalar == Scalar::uint32;
}

/// Unsigned samples, less half their range.
class Centred final : public Source {
 public:
  explicit Centred(const SourcePtr& stored)
      : Source({stored->name(), stored->shape(), stored->encoding()}), stored_(stored) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (!is_single_precision(type)) return read_centred<double>(box, type, out);
    if (encoding().scalar != Scalar::uint32) return read_centred<float>(box, type, out);
    // Single precision would round these before they are centred.
    const ElementType exact = floating_type(is_complex(type), false);
    std::vector<std::byte> values;
    for_each_slab(box, 64 * kKiB, [&](const Box& slab, Index before) {
      values.resize(element_count(slab.count) * size_of(exact));
      read_centred<double>(slab, exact, values.data());
      Decoder(native_encoding(exact), type)(values.data(), element_count(slab.count),
                                            out + before * size_of(type));
    });
  }

  void prefetch() const override { stored_->prefetch(); }

 private:
  template <class Real>
  void read_centred(const Box& box, ElementType type, std::byte* out) const {
    stored_->read(box, type, out);
    const Real middle = std::ldexp(Real{1}, static_cast<int>(8 * size_of(encoding().scalar) - 1));
    auto* values = reinterpret_cast<Real*>(out);
    const Index count = element_count(box.count) * (is_complex(type) ? 2 : 1);
    if (is_complex(type) == encoding().is_complex()) {
      for (Index i = 0; i < count; ++i) values[i] -= middle;
    } else {
      for (Index i = 0; i < count; i += 2) values[i] -= middle;
    }
  }

  SourcePtr stored_;
};

/// Samples of 24 bits, which `bytes` shows as (samples, channels, 3).
class ThreeByteSamples final : public Source {
 public:
  ThreeByteSamples(ArrayInfo info, SourcePtr bytes)
      : Source(std::move(info)), bytes_(std::move(bytes)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const Index parts = encoding().is_complex() ? 2 : 1;
    std::vector<unsigned char> stored;
    std::vector<std::int32_t> values;
    for_each_slab(box, 256 * kKiB, [&](const Box& slab, Index before) {
      const bool has_channels = slab.start.size() > 1;
      const Index count = element_count(slab.count);
      values.resize(count * parts);
      stored.resize(3 * values.size());
      bytes_->read_stored({{slab.start[0], has_channels ? parts * slab.start[1] : 0, 0},
                           {slab.count[0], count / slab.count[0] * parts, 3}},
                          reinterpret_cast<std::byte*>(stored.data()));
      for (std::size_t i = 0; i < values.size(); ++i) {
        const unsigned char* value = &stored[3 * i];
        values[i] = value[0] + 256 * value[1] + 65536 * (value[2] - (value[2] > 127 ? 256 : 0));
      }
      Decoder(encoding(), type)(reinterpret_cast<const std::byte*>(values.data()), count,
                                out + before * size_of(type));
    });
  }

  void prefetch() const override { bytes_->prefetch(); }

 private:
  SourcePtr bytes_;
};

}  // namespace

bool is_sample_file(const std::filesystem::path& path) {
  return formats::kSigmf.recognises({path}) || formats::kNpy.recognises({path}) ||
         formats::kWav.recognises({path});
}

std::optional<Encoding> parse_sample_type(const std::string& text) {
  using enum Scalar;
  constexpr std::pair<const char*, Scalar> kScalars[] = {
      {"f64", float64}, {"f32", float32}, {"f16", float16}, {"i32", int32}, {"i16", int16},
      {"i8", int8},     {"u32", uint32},  {"u16", uint16},  {"u8", uint8}};
  if (!text.starts_with('c') && !text.starts_with('r')) return std::nullopt;
  const bool big = text.ends_with("_be");
  const bool ordered = big || text.ends_with("_le");
  for (const auto& [name, scalar] : kScalars) {
    const Index size = size_of(scalar);
    if (text.substr(1, text.size() - (ordered ? 4 : 1)) != name || (size > 1 && !ordered)) continue;
    const bool swapped = size > 1 && big != (std::endian::native == std::endian::big);
    return text.front() == 'c' ? Encoding{scalar, swapped, 2 * size, 0, size}
                               : Encoding{scalar, swapped, size};
  }
  return std::nullopt;
}

void SampleLayout::shape_as_recording(const std::filesystem::path& data, Index channels) {
  Index bytes = 0;
  for (const FileExtent& extent : extents) bytes += extent.bytes;
  const Index frame = capped_product(channels, encoding.stride);
  if (bytes < frame) throw InputError("{} holds no samples", data.string());
  if (bytes % frame != 0) {  // So a recorder leaves it when it is stopped.
    log::warning("{} ends with {} bytes of a sample that takes {} in {} of {}; they are left out",
                 data.string(), bytes % frame, frame,
                 channels == 1 ? "one channel" : fmt::format("{} channels", channels),
                 to_string(encoding));
  }
  is_recording = true;
  shape = {bytes / frame};
  if (channels > 1) shape.push_back(channels);
}

SampleFile::SampleFile(std::filesystem::path path, SampleLayout layout, ContextPtr context)
    : path_(std::move(path)), layout_(std::move(layout)), context_(std::move(context)) {
  // A recording's channels stay its last axis, whatever --transpose says of other files.
  if (context_->options.transpose && !layout_.is_recording) layout_.column_major ^= true;
  Shape shape = layout_.shape;
  if (layout_.column_major) std::ranges::reverse(shape);
  entries_.push_back({.path = kSamplesDataset,
                      .shape = shape,
                      .type = to_string(layout_.encoding),
                      .encoding = layout_.encoding});
}

SourcePtr SampleFile::open(const std::string& dataset, ReadOptions options) const {
  const std::string name = path_.string() + ":" + dataset;
  if (dataset != kSamplesDataset) throw InputError("there is no array {}", name);
  if (element_count(layout_.shape) == 0) throw InputError("{} is empty", name);
  SourcePtr source =
      raw_source({name, layout_.shape, layout_.encoding}, layout_.extents, context_->pool);
  if (layout_.has_three_bytes) {
    const Shape shape{layout_.shape[0], layout_.extents[0].bytes / layout_.shape[0] / 3, 3};
    source = std::make_shared<ThreeByteSamples>(
        ArrayInfo{name, layout_.shape, layout_.encoding},
        raw_source({name, shape, {Scalar::uint8, false, 1}}, layout_.extents, context_->pool));
  }
  if (layout_.is_recording && is_unsigned(layout_.encoding.scalar)) {
    source = std::make_shared<Centred>(source);
  }
  if (layout_.column_major) {
    StoredArray stored{source};
    if (!is_vector(layout_.shape)) stored = in_tiles(source, layout_.extents, context_);
    context_->cache.add_demand(stored.demand);
    source = transposed(stored.source, stored.band_rows, context_->pool);
  }
  return options.complex_pairs && ends_in_pairs(*source) ? pairs_as_complex(source) : source;
}

Attributes SampleFile::attributes(const std::string& /*object*/) const {
  Attributes facts;
  if (layout_.sample_rate) facts["sample_rate"] = *layout_.sample_rate;
  const std::vector<Capture>& captures = layout_.captures;
  const auto is_as_first = [&](const Capture& c) { return c.frequency == captures[0].frequency; };
  if (!captures.empty() && captures[0].frequency && std::ranges::all_of(captures, is_as_first)) {
    facts["carrier"] = *captures[0].frequency;
  }
  return facts;
}

void SampleFile::verify_unchanged() const { context_->files.verify_unchanged(); }

std::shared_ptr<const PosixFile> open_for_samples(const std::filesystem::path& path,
                                                  ReadContext& context) {
  std::error_code missing;
  if (std::filesystem::exists(path, missing) && !std::filesystem::is_regular_file(path, missing)) {
    throw InputError("{} is a directory, device or pipe, not a file of samples", path.string());
  }
  context.files.add(path);
  return std::make_shared<PosixFile>(path, O_RDONLY, Fault::input, path.string());
}

Json::Object describe_samples(Input& input) {
  constexpr Index kMostListed = 100;
  constexpr digital_rf::Clock kNanoseconds{1'000'000'000, 1};
  const SampleLayout& layout = dynamic_cast<const SampleFile&>(input.main()).layout();
  Json::Object facts{{"format", input.format().name}};
  if (layout.sample_rate) facts.push_back({"sample_rate", *layout.sample_rate});
  Json::Array captures;
  for (const Capture& capture : layout.captures) {
    if (length_of(captures) == kMostListed) break;
    Json::Object listed{{"first_sample", capture.first_sample}};
    if (capture.frequency) listed.push_back({"carrier", *capture.frequency});
    if (capture.time) listed.push_back({"start", kNanoseconds.utc(*capture.time)});
    captures.emplace_back(std::move(listed));
  }
  if (!captures.empty()) {
    facts.push_back({"capture_count", length_of(layout.captures)});
    facts.push_back({"captures", captures});
  }
  if (!layout.is_recording) return facts;
  facts.push_back({"channel_count", layout.shape.size() > 1 ? layout.shape[1] : 1});
  const InputOptions& options = input.context()->options;
  std::string raw = options.raw_type ? " --raw " + *options.raw_type : "";
  if (options.raw_offset) raw += fmt::format(" --raw-offset {}", *options.raw_offset);
  if (options.raw_channels) raw += fmt::format(" --raw-channels {}", *options.raw_channels);
  facts.push_back(
      {"usage",
       fmt::format("gpuproc pulse-doppler {} out.h5{}{} --ipp L --tx CODE.npy --ranges A:B",
                   shell_word(input.path().string()), raw,
                   layout.shape.size() > 1 && !layout.holds_i_and_q ? " --channels 0" : "")});
  return facts;
}

}  // namespace gpuproc
