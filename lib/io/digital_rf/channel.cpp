#include "io/digital_rf/channel.hpp"

#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::digital_rf {
namespace {

namespace fs = std::filesystem;

constexpr Index kMostOpenFiles = 8;
constexpr Index kMostAhead = 16;
constexpr Index kMostSubchannels = 4096;
constexpr Index kLastSecond = 9'000'000'000;
/// Values that one thread takes at a time: they are still in cache when it looks for fill values.
constexpr Index kPieceValues = 64 * kKiB;

std::string file_name(Index millisecond) {
  return fmt::format("rf@{}.{:03}.h5", millisecond / 1000, millisecond % 1000);
}

/// Nothing for any other name, such as tmp.rf@*.h5, which is still being written.
std::optional<Index> millisecond_in(const std::string& name) {
  if (!name.starts_with("rf@") || name.size() < 11) return std::nullopt;
  const char* const end = name.data() + name.size();
  Index second = -1;
  Index fraction = -1;
  std::from_chars(name.data() + 3, end, second);
  std::from_chars(end - 6, end, fraction);
  if (second < 0 || second > kLastSecond || fraction < 0 || fraction > 999) return std::nullopt;
  const Index millisecond = second * 1000 + fraction;
  return name == file_name(millisecond) ? std::optional(millisecond) : std::nullopt;
}

bool is_deleted(const fs::path& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type() == fs::file_type::not_found;
}

}  // namespace

std::optional<fs::path> properties_file(const fs::path& folder) {
  for (const char* name : {"drf_properties.h5", "metadata.h5"}) {
    std::error_code unknown;
    if (fs::is_regular_file(folder / name, unknown)) return folder / name;
  }
  return std::nullopt;
}

Channel::Channel(fs::path path, const ContextPtr& job)
    : path_(std::move(path)),
      context_(std::make_shared<ReadContext>(*job, path_)),
      pool_(job->pool) {
  read_properties();
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
      const std::string name = entry.path().filename();
      const bool is_dated = name.size() == 19 && name[4] == '-' && name[10] == 'T';
      if (is_dated && entry.is_directory()) list_folder(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot list {}: {}", error.path1().string(), error.code().message());
  }
  if (runs_.empty()) throw InputError("{} has no finished rf@*.h5 files", path_.string());
  std::sort(runs_.begin(), runs_.end(),
            [](const Run& a, const Run& b) { return a.files.begin < b.files.begin; });
  for (std::size_t i = 1; i < runs_.size(); ++i) {
    if (runs_[i].files.begin >= runs_[i - 1].files.end) continue;
    throw InputError("{} is also in the folder {}; remove one of them",
                     path_of(runs_[i], runs_[i].files.begin).string(), runs_[i - 1].folder);
  }
  find_bounds();
}

void Channel::find_bounds() {
  const Index first = runs_.front().files.begin;
  const Index last = runs_.back().files.end - 1;
  if (slots_of(last).end == kLastSample || slots_of(last).end - slots_of(first).begin >= kHuge) {
    throw InputError("{} has too many samples to count, at {} Hz", path_.string(), clock_.rate());
  }
  const std::vector<Segment> newest = segments_in(path_of(runs_.back(), last));
  for (std::optional<Index> file = first; file && !newest.empty(); file = listed_from(*file + 1)) {
    if (const std::shared_ptr<const DataFile> oldest = open(*file)) {
      bounds_ = {oldest->bounds().begin, newest.back().samples.end};
      encoding_ = oldest->encoding();
      is_compressed_ = oldest->is_compressed();
      return;
    }
  }
  throw InputError("{} was deleted while it was read", path_.string());
}

void Channel::read_properties() {
  const fs::path file = properties_file(path_).value_or(path_ / "drf_properties.h5");
  const Attributes properties = open_hdf5(file, pool_)->attributes("/");
  const auto count = [&](const char* name, Index most) -> Index {
    const double value = number_in(properties, name).value_or(0);
    if (!(value >= 1 && value <= static_cast<double>(most) && value == std::floor(value))) {
      throw InputError("{}: the attribute {} must be a whole number from 1 to {}", file.string(),
                       name, most);
    }
    const Index* exact = std::get_if<Index>(&properties.at(name));
    return exact != nullptr ? *exact : static_cast<Index>(value);
  };
  const bool is_older =
      properties.contains("samples_per_second") && !properties.contains("sample_rate_numerator");
  clock_ = is_older ? Clock{count("samples_per_second", kHuge), 1}
                    : Clock{count("sample_rate_numerator", kHuge),
                            count("sample_rate_denominator", kHuge)};
  // Up to version 2.6.5, the writer rounded a rate such as 100e6/19 Hz, and so might start a file
  // one sample early or late.
  slack_ = clock_.numerator % clock_.denominator == 0 ? 0 : 1;
  cadence_ = count("file_cadence_millisecs", 1000 * kLastSecond);
  subchannels_ = count("num_subchannels", kMostSubchannels);
}

void Channel::list_folder(const fs::path& folder) {
  std::vector<Index> files;
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error && !is_deleted(folder)) throw fs::filesystem_error("", folder, error);
  for (const fs::directory_entry& entry : entries) {
    const std::optional<Index> millisecond = millisecond_in(entry.path().filename());
    if (!millisecond) continue;
    if (*millisecond % cadence_ != 0) {
      throw InputError("{} does not fit the channel's cadence of a file every {} ms",
                       entry.path().string(), cadence_);
    }
    files.push_back(*millisecond / cadence_);
  }
  std::sort(files.begin(), files.end());
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (i == 0 || files[i] != files[i - 1] + 1) runs_.push_back({{files[i]}, folder.filename()});
    runs_.back().files.end = files[i] + 1;
  }
}

Range Channel::slots_of(Index file) const {
  return {clock_.first_sample_from_millisecond(file * cadence_),
          clock_.first_sample_from_millisecond((file + 1) * cadence_)};
}

Range Channel::room_of(Index file) const {
  const Range slots = slots_of(file);
  return {slots.begin - slack_, slots.end + slack_};
}

fs::path Channel::path_of(const Run& run, Index file) const {
  return path_ / run.folder / file_name(file * cadence_);
}

std::vector<Channel::Run>::const_iterator Channel::run_from(Index file) const {
  return std::partition_point(runs_.begin(), runs_.end(),
                              [file](const Run& run) { return run.files.end <= file; });
}

std::optional<Index> Channel::listed_from(Index file) const {
  const auto run = run_from(file);
  return run == runs_.end() ? std::nullopt : std::optional(std::max(file, run->files.begin));
}

std::optional<Index> Channel::first_file_for(Index sample) const {
  if (sample >= bounds_.end) return std::nullopt;
  return listed_from(clock_.millisecond_of(std::max<Index>(sample - slack_, 0)) / cadence_);
}

Index Channel::next_recorded(Index sample) const {
  for (auto file = first_file_for(sample); file; file = listed_from(*file + 1)) {
    if (const Index first = room_of(*file).begin; first > sample) return first;
    const std::shared_ptr<const DataFile> data = open(*file);
    if (const auto next = data ? data->next_recorded(sample) : std::nullopt) return *next;
  }
  return kLastSample;
}

bool Channel::use_unless_deleted(Index file,
                                 const std::function<void(const fs::path&)>& use) const {
  const fs::path path = path_of(*run_from(file), file);
  try {
    use(path);
    return true;
  } catch (const Error&) {
    if (!is_deleted(path)) throw;
  }
  if (!lost_a_file_.exchange(true)) {
    log::warning("{} was deleted during the run; it and any others are gaps", path.string());
  }
  return false;
}

std::vector<Segment> Channel::segments_in(const fs::path& listed) const {
  const Index file = millisecond_in(listed.filename()).value_or(0) / cadence_;
  std::vector<Segment> segments;
  use_unless_deleted(file,
                     [&](const fs::path& path) { segments = read_segments(path, room_of(file)); });
  return segments;
}

std::shared_ptr<Channel::CachedFile> Channel::cached(Index file) const {
  // Each thread may be in another file.
  const Index most = kMostOpenFiles + std::min<Index>(pool_.threads(), kMostAhead);
  std::shared_ptr<CachedFile> evicted;  // Closed after the cache is unlocked.
  const std::lock_guard lock(cache_mutex_);
  const auto found = std::ranges::find(cache_, file, &CachedFile::number);
  if (found == cache_.end()) {
    cache_.emplace_front(std::make_shared<CachedFile>())->number = file;
  } else {
    cache_.splice(cache_.begin(), cache_, found);
  }
  if (length_of(cache_) > most) {
    evicted = std::move(cache_.back());
    cache_.pop_back();
  }
  return cache_.front();
}

void Channel::load(CachedFile& entry, const fs::path& path) const {
  const std::lock_guard lock(entry.opening);
  if (entry.file) return;
  entry.file.emplace(path, room_of(entry.number), subchannels_,
                     std::make_shared<ReadContext>(*context_, path_));
}

std::shared_ptr<const DataFile> Channel::open(Index file) const {
  const std::shared_ptr<CachedFile> entry = cached(file);
  if (!use_unless_deleted(file, [&](const fs::path& path) { load(*entry, path); })) return nullptr;
  return {entry, &*entry->file};
}

void Channel::inflate_or_read_ahead(Index wanted) const {
  const std::shared_ptr<CachedFile> awaited = cached(wanted);
  if (awaited->is_inflated) return;
  const Index end = wanted + std::min(context_->cache.policy().ahead, kMostAhead);
  for (std::optional file = wanted; file && *file < end; file = listed_from(*file + 1)) {
    const std::shared_ptr<CachedFile> entry = cached(*file);
    if (entry->is_claimed.exchange(true)) continue;
    try {
      load(*entry, path_of(*run_from(*file), *file));
      entry->file.value().inflate_start();
    } catch (const Error& error) {
      log::debug("{}", error.what());  // The job may never ask for it; if it does, it fails then.
    }
    entry->is_inflated = true;
    return;
  }
}

void Channel::open_next(Index file) const {
  const std::optional<Index> next = listed_from(file + 1);
  if (!next || pool_.threads() == 1 || opened_ahead_.exchange(*next) == *next) return;
  try {
    load(*cached(*next), path_of(*run_from(*next), *next));
  } catch (const Error& error) {
    log::debug("{}", error.what());  // The job may never ask for it; if it does, it fails then.
  }
}

void Channel::read(Range samples, Index subchannel, ElementType type, std::byte* out) const {
  const auto place = [&](Index sample) { return out + (sample - samples.begin) * size_of(type); };
  pool_.for_each_piece(samples.size(), kPieceValues / subchannels_, [&](Range part) {
    Range rest{samples.begin + part.begin, samples.begin + part.end};
    for (auto file = first_file_for(rest.begin);
         file && !rest.empty() && room_of(*file).begin < rest.end; file = listed_from(*file + 1)) {
      is_compressed_ ? inflate_or_read_ahead(*file) : open_next(*file);
      const std::shared_ptr<const DataFile> data = open(*file);
      const Range held = data ? intersect(rest, data->bounds()) : Range{};
      if (held.empty()) continue;
      fill_with_nan(held.begin - rest.begin, type, place(rest.begin));
      data->read(held, subchannel, type, place(held.begin));
      rest.begin = held.end;
    }
    fill_with_nan(rest.size(), type, place(rest.begin));
  });
}

void Channel::for_each_file(const std::function<void(const fs::path&, Range)>& visit) const {
  for (const Run& run : runs_) {
    for (Index file = run.files.begin; file < run.files.end; ++file) {
      visit(path_of(run, file), slots_of(file));
    }
  }
}

}  // namespace gpuproc::digital_rf
