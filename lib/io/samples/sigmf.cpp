#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/log.hpp"
#include "io/digital_rf/clock.hpp"
#include "io/read/read_context.hpp"
#include "io/samples/sample_file.hpp"
#include "io/samples/tar.hpp"

// A SigMF recording is bare samples in NAME.sigmf-data, which the JSON in NAME.sigmf-meta
// describes.
namespace gpuproc {
namespace {

namespace fs = std::filesystem;

/// One JSON object of the description. A field of the wrong kind is an InputError.
class Fields {
 public:
  Fields(const Json& json, const fs::path& file)
      : members_(std::get_if<Json::Object>(&json.value())), file_(file) {
    if (members_ == nullptr) throw InputError("{} is not a SigMF description", file.string());
  }

  [[nodiscard]] const Json& operator[](const std::string& key) const {
    static const Json missing;
    const auto found = std::ranges::find(*members_, key, &Json::Member::key);
    return found == members_->end() ? missing : found->value;
  }

  [[nodiscard]] std::optional<std::string> text(const std::string& key) const {
    if (const auto* text = std::get_if<std::string>(&(*this)[key].value())) return *text;
    return none_or_refuse<std::string>(key, "text");
  }

  [[nodiscard]] std::optional<double> number(const std::string& key) const {
    const Json::Value& value = (*this)[key].value();
    if (const auto* whole = std::get_if<Index>(&value)) return static_cast<double>(*whole);
    if (const auto* real = std::get_if<double>(&value)) return *real;
    return none_or_refuse<double>(key, "a number");
  }

  [[nodiscard]] std::optional<Index> count(const std::string& key) const {
    const Index* whole = std::get_if<Index>(&(*this)[key].value());
    if (whole != nullptr && *whole >= 0) return *whole;
    const double real = number(key).value_or(-1);
    if (real >= 0 && real <= 0x1p53 && real == std::floor(real)) return static_cast<Index>(real);
    return none_or_refuse<Index>(key, "a whole number from 0 up");
  }

 private:
  template <class T>
  [[nodiscard]] std::optional<T> none_or_refuse(const std::string& key, const char* kind) const {
    if ((*this)[key].is_null()) return std::nullopt;
    throw InputError("{}: {} is {}, but must be {}", file_.string(), key, (*this)[key].text(),
                     kind);
  }

  const Json::Object* members_;
  const fs::path& file_;
};

fs::path with_extension(fs::path path, const char* extension) {
  return path.replace_extension(extension);
}

Json read_description(const FileExtent& stored, const fs::path& meta) {
  constexpr Index kLargest = 256 * kMiB;
  if (stored.bytes > kLargest) throw InputError("{} is too large for JSON", meta.string());
  std::string text(stored.bytes, '\0');
  stored.file->read(stored.offset, stored.bytes, reinterpret_cast<std::byte*>(text.data()));
  try {
    return Json::parse(text);
  } catch (const InputError& error) {
    throw InputError("{}: {}", meta.string(), error.what());
  }
}

/// Among several captures, the times may be all that shows lost samples.
std::optional<Index> time_of(const Fields& capture, bool is_one_of_several, const fs::path& meta) {
  const std::optional<std::string> text = capture.text("core:datetime");
  try {
    if (text) return digital_rf::parse_utc(*text);
  } catch (const UsageError& error) {
    if (is_one_of_several && !capture.count("core:global_index")) {
      throw InputError("{}: a capture cannot be placed by its core:datetime: {}", meta.string(),
                       error.what());
    }
    log::warning("{}: core:datetime is ignored: {}", meta.string(), error.what());
  }
  return std::nullopt;
}

/// The nanoseconds that the last digit of a time counts.
Index step_of(const std::string& time) {
  Index step = 1'000'000'000;
  for (std::size_t i = std::min(time.find('.'), time.size()) + 1;
       i < time.size() && time[i] >= '0' && time[i] <= '9' && step > 1; ++i) {
    step /= 10;
  }
  return step;
}

/// Adds the captures to `layout`, and cuts their headers out of its one extent.
void read_captures(const Json::Array& captures, Index offset, Index frame, const fs::path& meta,
                   SampleLayout& layout) {
  Index extent_start = 0;  // In samples.
  const Index first_index = offset;
  layout.time_step = step_of("");
  for (const Json& item : captures) {
    const Fields fields(item, meta);
    const Index start = fields.count("core:sample_start").value_or(0);
    // Writers differ in whether the starts include core:offset.
    if (layout.captures.empty() && start < offset) offset = 0;
    Capture capture{start - offset, fields.number("core:frequency"),
                    time_of(fields, captures.size() > 1, meta), fields.count("core:global_index")};
    if (!layout.captures.empty() && capture.first_sample < layout.captures.back().first_sample) {
      throw InputError("{}: the captures are not in the order of their starts", meta.string());
    }
    if (layout.captures.empty() && !capture.stream_index)
      capture.stream_index = std::min(first_index, kHuge) + std::min(capture.first_sample, kHuge);
    // Writers leave out zeros at the end, so the longest time shows how fine they all are.
    layout.time_step =
        std::min(layout.time_step, step_of(fields.text("core:datetime").value_or("")));
    layout.captures.push_back(capture);

    const FileExtent rest = layout.extents.back();
    const Index before = capped_product(capture.first_sample - extent_start, frame);
    const Index header = std::min(fields.count("core:header_bytes").value_or(0), kHuge);
    if (before + header > rest.bytes) {
      throw InputError("{}: a capture starts at sample {}, past the end of the data file",
                       meta.string(), capture.first_sample);
    }
    if (header == 0) continue;
    layout.extents.back().bytes = before;
    if (before == 0) layout.extents.pop_back();
    layout.extents.push_back(
        {rest.file, rest.offset + before + header, rest.bytes - before - header});
    extent_start = capture.first_sample;
  }
}

/// The files of a recording, on the disk or in a .sigmf archive.
class SigmfFiles {
 public:
  SigmfFiles(const fs::path& named, ReadContext& context)
      : meta_(with_extension(named, ".sigmf-meta")), context_(context) {
    if (named.extension() != ".sigmf") return;
    std::vector<std::string> recordings;
    for (const auto& [name, extent] : files_in_tar(open_for_samples(named, context), named)) {
      const fs::path inside = fs::path(name).lexically_normal().relative_path();
      archived_[named / inside] = extent;
      // macOS adds a hidden file for each one.
      if (inside.extension() == ".sigmf-meta" && !inside.filename().string().starts_with("._"))
        recordings.push_back(inside);
    }
    if (recordings.size() != 1) {
      throw InputError("{} holds {} recordings, not one; unpack it with tar xf", named.string(),
                       recordings.size());
    }
    meta_ = named / recordings.front();
  }

  [[nodiscard]] const fs::path& meta() const { return meta_; }

  [[nodiscard]] FileExtent open(const fs::path& path) const {
    if (archived_.empty()) {
      const auto file = open_for_samples(path, context_);
      return {file, 0, file->size()};
    }
    if (!archived_.contains(path)) throw InputError("the archive lacks {}", path.string());
    return archived_.at(path);
  }

 private:
  fs::path meta_;
  ReadContext& context_;
  std::map<fs::path, FileExtent> archived_;
};

ContainerPtr open_sigmf(const Place& place, const ContextPtr& context) {
  const SigmfFiles files(place.path, *context);
  const fs::path& meta = files.meta();
  const Json description = read_description(files.open(meta), meta);
  const Fields top(description, meta);
  const Fields global(top["global"], meta);
  const std::string type = global.text("core:datatype").value_or("");
  const std::optional<Encoding> encoding = parse_sample_type(type);
  if (!encoding) throw InputError("{}: core:datatype '{}' is no SigMF type", meta.string(), type);
  const Index channels = global.count("core:num_channels").value_or(1);
  if (channels == 0) throw InputError("{}: core:num_channels is 0", meta.string());

  // The standard allows another data file, but only in the same folder.
  const std::optional<std::string> other = global.text("core:dataset");
  const fs::path data = other ? meta.parent_path() / fs::path(*other).filename()
                              : with_extension(meta, ".sigmf-data");
  FileExtent samples = files.open(data);
  samples.bytes -= global.count("core:trailing_bytes").value_or(0);
  SampleLayout layout{.encoding = *encoding,
                      .extents = {samples},
                      .sample_rate = global.number("core:sample_rate"),
                      .holds_i_and_q = channels == 2 && !encoding->is_complex()};
  if (const auto* captures = std::get_if<Json::Array>(&top["captures"].value())) {
    read_captures(*captures, global.count("core:offset").value_or(0),
                  capped_product(channels, encoding->stride), meta, layout);
  }
  layout.shape_as_recording(data, channels);
  return std::make_shared<SampleFile>(place.path, std::move(layout), context);
}

bool has_sigmf_name(const Place& place) {
  const fs::path extension = place.path.extension();
  return extension == ".sigmf-meta" || extension == ".sigmf-data" || extension == ".sigmf";
}

void visit_both_files(const fs::path& path, const FileVisitor& visit) {
  if (path.extension() == ".sigmf") return visit(path);
  visit(with_extension(path, ".sigmf-meta"));
  visit(with_extension(path, ".sigmf-data"));
}

}  // namespace

const Format formats::kSigmf{.name = "SigMF",
                             .recognises = has_sigmf_name,
                             .for_each_file = visit_both_files,
                             .open = open_sigmf,
                             .describe = describe_samples};

}  // namespace gpuproc
