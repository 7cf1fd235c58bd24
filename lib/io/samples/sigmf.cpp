#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "io/digital_rf/clock.hpp"
#include "io/read/read_context.hpp"
#include "io/samples/sample_file.hpp"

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

Json read_description(const fs::path& meta, ReadContext& context) {
  constexpr Index kLargest = 256 * kMiB;
  const auto file = open_for_samples(meta, context);
  if (file->size() > kLargest) throw InputError("{} is too large for JSON", meta.string());
  std::string text(file->size(), '\0');
  file->read(0, length_of(text), reinterpret_cast<std::byte*>(text.data()));
  try {
    return Json::parse(text);
  } catch (const InputError& error) {
    throw InputError("{}: {}", meta.string(), error.what());
  }
}

std::optional<Index> time_of(const Fields& capture, const fs::path& meta) {
  const std::optional<std::string> text = capture.text("core:datetime");
  try {
    if (text) return digital_rf::parse_utc(*text);
  } catch (const UsageError& error) {
    log::warning("{}: core:datetime is ignored: {}", meta.string(), error.what());
  }
  return std::nullopt;
}

/// Adds the captures to `layout`, and cuts their headers out of its one extent.
void read_captures(const Json::Array& captures, Index offset, Index frame, const fs::path& meta,
                   SampleLayout& layout) {
  Index extent_start = 0;  // In samples.
  for (const Json& item : captures) {
    const Fields fields(item, meta);
    const Index start = fields.count("core:sample_start").value_or(0);
    // Writers differ in whether the starts include core:offset.
    if (layout.captures.empty() && start < offset) offset = 0;
    const Capture capture{start - offset, fields.number("core:frequency"), time_of(fields, meta),
                          fields.count("core:global_index")};
    if (!layout.captures.empty() && capture.first_sample < layout.captures.back().first_sample) {
      throw InputError("{}: the captures are not in the order of their starts", meta.string());
    }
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

ContainerPtr open_sigmf(const Place& place, const ContextPtr& context) {
  if (place.path.extension() == ".sigmf") {
    throw InputError("{} is a SigMF archive; unpack it with tar xf", place.path.string());
  }
  const fs::path meta = with_extension(place.path, ".sigmf-meta");
  const Json description = read_description(meta, *context);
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
  const auto file = open_for_samples(data, *context);
  SampleLayout layout{
      .encoding = *encoding,
      .extents = {{file, 0, file->size() - global.count("core:trailing_bytes").value_or(0)}},
      .sample_rate = global.number("core:sample_rate")};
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
