#include "io/samples/wav.hpp"

#include <sndfile.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "io/digital_rf/clock.hpp"
#include "io/read/read_context.hpp"

// libsndfile reads the header. The samples lie dense behind it, and are read as bare ones are.
namespace gpuproc {
namespace {

namespace fs = std::filesystem;

/// It is loaded on first use, since it needs half a dozen audio codecs.
const SharedLibrary& sndfile() {
  static const SharedLibrary library(
      "libsndfile.so.1", "WAV files need libsndfile (Debian: libsndfile1)", GPUPROC_SNDFILE_DIR);
  return library;
}

#define GPUPROC_SNDFILE(name) sndfile().function<decltype(name)>(#name)

using SoundFile = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

std::string chunk_of(SNDFILE* file, std::string_view name) {
  SF_CHUNK_INFO chunk{};
  chunk.id_size = static_cast<unsigned>(name.copy(chunk.id, name.size()));
  SF_CHUNK_ITERATOR* found = GPUPROC_SNDFILE(sf_get_chunk_iterator)(file, &chunk);
  if (found == nullptr || GPUPROC_SNDFILE(sf_get_chunk_size)(found, &chunk) != 0) return "";
  std::string bytes(std::min<Index>(chunk.datalen, kMiB), '\0');
  chunk.datalen = static_cast<unsigned>(bytes.size());
  chunk.data = bytes.data();
  return GPUPROC_SNDFILE(sf_get_chunk_data)(found, &chunk) == 0 ? bytes : "";
}

/// SpectraVue, HDSDR and SDRuno write two of Windows's SYSTEMTIME, the start and the stop, and then
/// the centre frequency. SDR Console writes XML in UTF-16.
void read_auxi(std::string chunk, SampleLayout& layout) {
  constexpr std::size_t kFrequencyAt = 32;
  if (chunk.size() < kFrequencyAt + 4) return;
  const auto word = [&chunk](std::size_t at) {
    return static_cast<unsigned char>(chunk[at]) + 256 * static_cast<unsigned char>(chunk[at + 1]);
  };
  Capture capture;
  std::string time;
  if (chunk[0] == '<' || word(0) == 0xfeff) {
    std::erase(chunk, '\0');
    const auto attribute = [&chunk](const std::string& name) {
      const std::size_t at = chunk.find(" " + name + "=\"");
      if (at == std::string::npos) return std::string();
      const std::string rest = chunk.substr(at + name.size() + 3);
      return rest.substr(0, rest.find('"'));
    };
    capture.frequency = parse_real(attribute("RadioCenterFreq"));
    time = attribute("UTCSeconds");
    layout.time_step = 1'000'000'000;
  } else {
    const double hertz = word(kFrequencyAt) + 65536.0 * word(kFrequencyAt + 2);
    if (hertz > 0) capture.frequency = hertz;
    time = fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}", word(0), word(2), word(6),
                       word(8), word(10), word(12), word(14));
    layout.time_step = 1'000'000;
  }
  try {
    capture.time = digital_rf::parse_utc(time);
  } catch (const UsageError&) {
    capture.time.reset();  // Some writers leave it zero.
  }
  layout.captures = {capture};
}

ContainerPtr open_wav(const Place& place, const ContextPtr& context) {
  SampleLayout layout = wav_layout(place.path, *context);
  const Index channels = layout.shape.size() > 1 ? layout.shape[1] : 1;
  if (channels % 2 == 0) {
    layout.encoding.imaginary_offset = layout.encoding.stride;
    layout.encoding.stride *= 2;
    layout.shape = channels == 2 ? Shape{layout.shape[0]} : Shape{layout.shape[0], channels / 2};
  }
  return std::make_shared<SampleFile>(place.path, std::move(layout), context);
}

}  // namespace

bool is_wav(const fs::path& path) {
  std::error_code missing;
  std::string start(12, '\0');
  if (fs::is_regular_file(path, missing))
    std::ifstream(path, std::ios::binary).read(start.data(), 12);
  return start.ends_with("WAVE") &&
         (start.starts_with("RIFF") || start.starts_with("RF64") || start.starts_with("RIFX"));
}

SampleLayout wav_layout(const fs::path& path, ReadContext& context) {
  const auto file = open_for_samples(path, context);
  SF_INFO info{};
  // It may close its descriptor even if it fails, so it gets a copy, which shares the position.
  const auto open = GPUPROC_SNDFILE(sf_open_fd);
  const SoundFile sound(open(dup(file->descriptor()), SFM_READ, &info, SF_TRUE),
                        GPUPROC_SNDFILE(sf_close));
  if (!sound) {
    throw InputError("cannot read the WAV file {}: {}", path.string(),
                     GPUPROC_SNDFILE(sf_strerror)(nullptr));
  }
  using enum Scalar;
  const std::map<int, Scalar> scalars{{SF_FORMAT_PCM_U8, uint8},  {SF_FORMAT_PCM_16, int16},
                                      {SF_FORMAT_PCM_24, int32},  {SF_FORMAT_PCM_32, int32},
                                      {SF_FORMAT_FLOAT, float32}, {SF_FORMAT_DOUBLE, float64}};
  const int type = info.format & SF_FORMAT_SUBMASK;
  const bool has_three_bytes = type == SF_FORMAT_PCM_24;
  const bool swapped =
      GPUPROC_SNDFILE(sf_command)(sound.get(), SFC_RAW_DATA_NEEDS_ENDSWAP, nullptr, 0) != 0;
  if (!scalars.contains(type) || (has_three_bytes && swapped)) {
    throw InputError("{} holds compressed or unusual samples; convert it to PCM", path.string());
  }
  if (info.frames <= 0) throw InputError("{} holds no samples", path.string());
  const Index size = size_of(scalars.at(type));
  GPUPROC_SNDFILE(sf_seek)(sound.get(), 0, SEEK_SET);
  const Index offset = lseek(file->descriptor(), 0, SEEK_CUR);
  const Index bytes = info.frames * info.channels * (has_three_bytes ? 3 : size);
  if (file->size() - offset - bytes >= 16 * kMiB) {
    throw InputError(
        "{} has {} bytes after its header, which describes only {}; if they are all samples, pass "
        "--raw TYPE --raw-offset {}",
        path.string(), file->size() - offset, bytes, offset);
  }
  SampleLayout layout{.encoding = {scalars.at(type), swapped && size > 1, size},
                      .shape = {info.frames},
                      .extents = {{file, offset, bytes}},
                      .is_recording = true,
                      .sample_rate = info.samplerate};
  if (info.channels > 1) layout.shape.push_back(info.channels);
  layout.has_three_bytes = has_three_bytes;
  read_auxi(chunk_of(sound.get(), "auxi"), layout);
  return layout;
}

#undef GPUPROC_SNDFILE

const Format formats::kWav{
    .name = "WAV",
    .recognises = [](const Place& place) { return is_wav(place.path); },
    .for_each_file = [](const fs::path& path, const FileVisitor& visit) { visit(path); },
    .open = open_wav,
    .describe = describe_samples};

}  // namespace gpuproc
