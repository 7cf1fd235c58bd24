#include "apps/gpuproc/config_file.hpp"

#include "core/json.hpp"
#include "core/text.hpp"
#include "io/text_file.hpp"

namespace gpuproc {
namespace {

class ConfigReader {
 public:
  explicit ConfigReader(const std::string& path)
      : path_(path), lines_(lines_of(read_text_file(path, 16 * kMiB, Fault::usage))) {}

  std::vector<Setting> read() {
    std::vector<Setting> settings;
    while (next_line()) {
      if (at_end()) continue;
      if (take(';')) fail("a comment starts with #, not with ;");
      if (take('[')) fail("options go at the top, without a [section]");
      Setting setting = read_setting();
      if (!at_end()) fail(fmt::format("'{}' is not expected after the value", rest_));
      const auto earlier = std::ranges::find(settings, setting.key, &Setting::key);
      if (earlier != settings.end()) {
        throw UsageError(
            "{}: {} has another value at {}; give one, or an array if it may be repeated",
            setting.place, setting.key, earlier->place);
      }
      settings.push_back(std::move(setting));
    }
    return settings;
  }

 private:
  [[nodiscard]] std::string place() const { return fmt::format("{}:{}", path_, line_); }
  [[noreturn]] void fail(const std::string& cause) const {
    throw UsageError("{}: {}", place(), cause);
  }

  bool next_line() {
    if (line_ == lines_.size()) return false;
    rest_ = lines_[line_++];
    return true;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
  }

  /// True if at most a comment is left of the line.
  bool at_end() {
    skip_spaces();
    return rest_.empty() || rest_.starts_with('#');
  }

  bool at_quote() { return !at_end() && (rest_.starts_with('"') || rest_.starts_with('\'')); }

  bool take(char mark) {
    if (at_end() || !rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string bare_word(std::string_view ends) {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(word.size());
    return trimmed(word);
  }

  std::string quoted_text() {
    const char quote = rest_.front();
    if (rest_.starts_with(std::string(3, quote))) fail("text takes one pair of quotes, not three");
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != quote) {
      end += quote == '"' && rest_[end] == '\\' ? 2 : 1;
    }
    if (end >= rest_.size()) fail(fmt::format("the closing {} is missing", quote));
    std::string text(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    if (quote == '\'' || text.find('\\') == std::string::npos) return text;
    try {  // TOML has JSON's escapes.
      std::string plain = std::get<std::string>(Json::parse('"' + text + '"').value());
      if (plain.find('\0') == std::string::npos) return plain;
    } catch (const InputError&) {
      fail(fmt::format("\"{}\" has a bad escape; between single quotes, \\ is itself", text));
    }
    fail("no option takes the character NUL");
  }

  Setting::Value read_value(std::string_view ends) {
    if (at_quote()) return {quoted_text(), true};
    const std::size_t end = rest_.find_first_of(ends);
    const bool comment_touches = end != std::string_view::npos && end > 0 && rest_[end] == '#' &&
                                 rest_[end - 1] != ' ' && rest_[end - 1] != '\t';
    const std::string text = bare_word(ends);
    if (text.empty()) fail("a value is missing");
    return {text, false, comment_touches};
  }

  void read_array(Setting& setting) {
    const auto take_across_lines = [&](char mark) {
      while (at_end()) {
        if (!next_line()) throw UsageError("{}: the closing ] is missing", setting.place);
      }
      return take(mark);
    };
    while (!take_across_lines(']')) {
      setting.values.push_back(read_value(",]#"));
      if (!take_across_lines(',') && !rest_.starts_with(']')) fail("a comma is missing");
    }
  }

  Setting read_setting() {
    Setting setting{place(), at_quote() ? quoted_text() : bare_word("=#")};
    if (!take('=')) fail(fmt::format("'{}' has no value; a flag takes = true", setting.key));
    setting.is_array = take('[');
    if (setting.is_array) {
      read_array(setting);
    } else {
      setting.values = {read_value("#")};
    }
    return setting;
  }

  std::string path_;
  std::vector<std::string> lines_;
  std::size_t line_ = 0;  // The number of the present line, from 1.
  std::string_view rest_;
};

std::string text_for(const Setting& setting, const Setting::Value& value, const Option& option) {
  if (option.type == Option::Type::boolean && value.text != "true" && value.text != "false") {
    throw UsageError("{}: {} is true or false, not '{}'", setting.place, setting.key, value.text);
  }
  if (option.kind == Option::Kind::input || option.type == Option::Type::path) {
    if (!value.comment_touches) return value.text;
    throw UsageError("{}: put the name in quotes, or a space before the comment's #",
                     setting.place);
  }
  const std::string digits = join(split(value.text, '_'), "");  // TOML allows 25_000_000.
  return !value.is_quoted && parse_real(digits) ? digits : value.text;
}

}  // namespace

std::vector<std::string> values_for(const Setting& setting, const Option& option) {
  std::vector<std::string> texts;
  texts.reserve(setting.values.size());
  for (const Setting::Value& value : setting.values)
    texts.push_back(text_for(setting, value, option));
  if (!setting.is_array || option.kind == Option::Kind::repeated) return texts;
  if (option.type == Option::Type::list) return {join(texts, ",")};
  throw UsageError("{}: {} takes one value, not an array", setting.place, setting.key);
}

std::vector<Setting> read_config_file(const std::string& path) { return ConfigReader(path).read(); }

}  // namespace gpuproc
