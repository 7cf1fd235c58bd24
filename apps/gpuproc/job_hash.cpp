#include "apps/gpuproc/job_hash.hpp"

#include <fcntl.h>

#include <set>

#include "core/text.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

bool is_recording_file(const fs::path& path) { return path.filename().string().starts_with("rf@"); }

/// Not the inode or the device, which differ between the nodes that mount one file system.
std::string size_and_time(const fs::path& path) {
  std::error_code unknown;
  return fmt::format("{} {}", fs::file_size(path, unknown),
                     fs::last_write_time(path, unknown).time_since_epoch().count());
}

/// Reading all of it would cost every shard the whole input. The samples tell apart files of one
/// size that an archive gave one time.
std::string file_fingerprint(const fs::path& path) {
  constexpr Index kSamples = 16;
  const PosixFile file(path, O_RDONLY, Fault::input, path.string());
  std::string samples;
  for (Index i = 0; i < kSamples; ++i) {
    const Range stretch = share({0, file.size()}, kSamples, i);
    std::string sample(std::min(stretch.size(), 4 * kKiB), '\0');
    file.read(stretch.begin, length_of(sample), reinterpret_cast<std::byte*>(sample.data()));
    samples += sample;
  }
  return stable_hash(size_and_time(path) + samples);
}

/// Only the data files of PolSARpro and Digital RF count, as logs and parts may appear beside them.
std::string directory_fingerprint(const fs::path& root) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(root, fs::directory_options::skip_permission_denied, error),
       end;
       entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    const bool plane = entry.depth() == 0 && path.extension() == ".bin";
    if (plane || is_recording_file(path)) {
      files.push_back(stable_hash(path.filename().string() + size_and_time(path)));
    }
  }
  std::sort(files.begin(), files.end());
  return stable_hash(join(files, ""));
}

std::string fingerprint(const fs::path& path) {
  std::error_code unknown;
  if (is_recording_file(path)) return size_and_time(path);  // There may be millions.
  return fs::is_directory(path, unknown) ? directory_fingerprint(path) : file_fingerprint(path);
}

}  // namespace

std::string job_hash(const Job& job, const Layout& layout, const Inputs& inputs) {
  std::vector<std::string> facts{version(), job.command->name, fingerprint(inputs.path()),
                                 job.options.read.transpose ? "transposed" : ""};
  for (const auto& [name, value] : job.settings) facts.push_back(fmt::format("{}={}", name, value));
  std::set<std::string> files;  // Ordered by content, as the paths may differ between shards.
  for (const fs::path& file : inputs.files()) files.insert(fingerprint(file));
  facts.insert(facts.end(), files.begin(), files.end());
  for (const Dataset& dataset : layout.datasets) {
    facts.push_back(dataset.name + to_string(layout.shape(dataset)));
  }
  return stable_hash(join(facts, std::string(1, '\0')));
}

}  // namespace gpuproc
