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
      if (at_end() || rest_.starts_with(';')) continue;
      if (!take('[')) {
        settings.push_back(read_setting());
      } else if (lower_case(bare_word("]#")) != "default" || !take(']')) {
        fail("options go at the top, without a [section]");
      }
      if (!at_end()) fail(fmt::format("'{}' is not expected", rest_));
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
    Setting::Value value{bare_word(ends)};
    if (value.text.empty()) fail("a value is missing");
    return value;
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

  void read_words(Setting& setting) {
    const std::string_view whole = rest_;
    const bool has_commas = whole.substr(0, whole.find('#')).find(',') != std::string_view::npos;
    do {
      setting.values.push_back(read_value(has_commas ? ",#" : " \t#"));
      take(',');
    } while (!at_end());
    if (std::ranges::any_of(setting.values, &Setting::Value::is_quoted)) return;
    const std::string_view words = whole.substr(0, whole.size() - rest_.size());
    setting.bare = trimmed(words);
    setting.comment_touches = !rest_.empty() && !words.ends_with(' ') && !words.ends_with('\t');
  }

  Setting read_setting() {
    Setting setting{place(), at_quote() ? quoted_text() : bare_word("=#")};
    if (!take('=')) {
      setting.values = {{"true"}};
    } else if (take('[')) {
      read_array(setting);
    } else {
      read_words(setting);
    }
    return setting;
  }

  std::string path_;
  std::vector<std::string> lines_;
  std::size_t line_ = 0;  // The number of the present line, from 1.
  std::string_view rest_;
};

bool is_among(const std::string& word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

/// The text of a setting for an option that takes one value.
std::string one_value(const Setting& setting, const Option& option) {
  const bool is_name = option.kind == Option::Kind::input || option.type == Option::Type::path;
  if (setting.comment_touches && is_name) {
    throw UsageError("{}: put the name in quotes, or a space before the comment's #",
                     setting.place);
  }
  if (setting.bare.empty() && setting.values.size() != 1) {
    throw UsageError("{}: {} takes one value, not {}", setting.place, setting.key,
                     setting.values.size());
  }
  std::string text = setting.bare.empty() ? setting.values.front().text : setting.bare;
  const std::string digits = join(split(text, '_'), "");  // TOML's 25_000_000
  if (!is_name && !setting.values.front().is_quoted && parse_real(digits)) text = digits;
  if (option.kind != Option::Kind::flag) return text;
  const std::string word = lower_case(text);
  if (is_among(word, "true yes on enable t y +")) return "true";
  if (is_among(word, "false no off disable f n -")) return "false";
  if (const std::optional<Index> count = parse_integer(text)) return *count > 0 ? "true" : "false";
  throw UsageError("{}: {} is true or false, not '{}'", setting.place, setting.key, text);
}

}  // namespace

std::vector<std::string> values_for(const Setting& setting, const Option* option) {
  // Bare, `target = 5000,-2000` is one target, as on the command line.
  if (option != nullptr && (option->kind != Option::Kind::repeated ||
                            (!setting.bare.empty() && option->type != Option::Type::path &&
                             setting.bare.find(',') != std::string::npos))) {
    return {one_value(setting, *option)};
  }
  std::vector<std::string> texts(setting.values.size());
  std::ranges::transform(setting.values, texts.begin(), &Setting::Value::text);
  return texts;
}

std::vector<Setting> read_config_file(const std::string& path) { return ConfigReader(path).read(); }

}  // namespace gpuproc
