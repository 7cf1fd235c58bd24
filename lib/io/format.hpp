#pragma once

#include <functional>

#include "core/json.hpp"
#include "core/sink.hpp"
#include "io/container.hpp"
#include "io/place.hpp"
#include "io/read/file_set.hpp"

namespace gpuproc {

class Draft;
class Input;

/// A way of storing arrays. What it cannot do is null.
struct Format {
  const char* name = "";    ///< The format's name, for messages: "PolSARpro".
  const char* suffix = "";  ///< The ending that `batch` gives to the names of its outputs.
  bool is_directory = false;
  bool takes_parts = false;  ///< --parts and --shard
  bool compresses = false;   ///< --compress

  /// Judges quickly, by names; opening then finds any damage.
  bool (*recognises)(const Place& place) = nullptr;
  /// Visits the files that the data at `path` consists of, and no log or note that lies beside
  /// them. No output may replace them.
  void (*for_each_file)(const std::filesystem::path& path, const FileVisitor& visit) = nullptr;
  /// Opens the named arrays at `place`. Throws InputError.
  ContainerPtr (*open)(const Place& place, const ContextPtr& context) = nullptr;
  /// What `info` says beyond the list of datasets.
  Json::Object (*describe)(Input& input) = nullptr;

  /// Lays the output out, with its axes and attributes. Throws OutputError, as the sink does.
  std::unique_ptr<Sink> (*create)(const Draft& draft, const Layout& layout) = nullptr;
  /// For a directory: is this file in it one that gpuproc wrote? --overwrite removes no other.
  bool (*is_ours)(const std::filesystem::path& file) = nullptr;
  /// Reads whichever of the root attributes `command`, `input` and `options` an output records.
  Attributes (*origin)(Input& output) = nullptr;
  /// Opens an output again for later passes, once the sink from create() is closed.
  std::unique_ptr<WrittenOutput> (*reopen)(const Draft& draft) = nullptr;
};

/// Each is defined in the folder of its name.
namespace formats {
extern const Format kMemory;
extern const Format kPolsarpro;
extern const Format kDigitalRf;
extern const Format kDigitalMetadata;
extern const Format kSigmf;  // This and the next three are in samples/.
extern const Format kWav;
extern const Format kNpy;
extern const Format kRaw;
extern const Format kRasters;  ///< This and the next are in gdal/.
extern const Format kGeoTiff;
extern const Format kHdf5;
}  // namespace formats

/// The format of an input. What no other recognises counts as HDF5, whose reader says what is
/// wrong.
[[nodiscard]] const Format& format_at(const Place& place);

}  // namespace gpuproc
