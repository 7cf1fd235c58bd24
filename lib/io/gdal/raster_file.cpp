#include "io/gdal/raster_file.hpp"

#include <cstring>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/gdal/library.hpp"
#include "io/read/chunked_source.hpp"
#include "io/read/packed_values.hpp"
#include "io/read/validity_mask.hpp"

namespace gpuproc::gdal {
namespace {

namespace fs = std::filesystem;

Attributes metadata_of(GDALMajorObjectH object, const char* domain = nullptr) {
  Attributes found;
  for (const char* const* item = GDALGetMetadata(object, domain);
       item != nullptr && *item != nullptr; ++item) {
    const std::string text = *item;
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) found[text.substr(0, equals)] = text.substr(equals + 1);
  }
  for (const char* ours : {"geotransform", "crs_wkt", "map_units", "_FillValue"}) found.erase(ours);
  return found;
}

Encoding encoding_of(GDALDataType type) {
  const auto pair = [](Scalar scalar) {
    return Encoding{
        .scalar = scalar, .stride = 2 * size_of(scalar), .imaginary_offset = size_of(scalar)};
  };
  const auto real = [](Scalar scalar) {
    return Encoding{.scalar = scalar, .stride = size_of(scalar)};
  };
  using enum Scalar;
  const std::map<GDALDataType, Encoding> known{
      {GDT_Byte, real(uint8)},       {GDT_UInt16, real(uint16)},   {GDT_Int16, real(int16)},
      {GDT_UInt32, real(uint32)},    {GDT_Int32, real(int32)},     {GDT_Float32, real(float32)},
      {GDT_Float64, real(float64)},  {GDT_CInt16, pair(int16)},    {GDT_CInt32, pair(int32)},
      {GDT_CFloat32, pair(float32)}, {GDT_CFloat64, pair(float64)}};
  return known.contains(type) ? known.at(type) : Encoding{.stride = 0};
}

/// A GDAL dataset serves one thread at a time, so a file is opened once for each that reads it.
class Handles {
 public:
  Handles(fs::path path, ContextPtr context)
      : path_(std::move(path)), context_(std::move(context)) {}
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() { spares -= std::max<Index>(0, length_of(idle_) - 1); }

  void use(const std::function<void(GDALDatasetH)>& work) {
    DatasetHandle dataset = take();
    work(dataset.get());
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty() && spares >= kMostSpares) return;
    if (!idle_.empty()) ++spares;
    idle_.push_back(std::move(dataset));
  }

 private:
  /// Of all files together, beyond one each. A process may hold only so many open.
  static constexpr Index kMostSpares = 128;
  static inline std::atomic<Index> spares = 0;

  DatasetHandle take() {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      DatasetHandle dataset = std::move(idle_.back());
      idle_.pop_back();
      if (!idle_.empty()) --spares;
      return dataset;
    }
    context_->files.add(path_);
    return open_raster(path_);
  }

  fs::path path_;
  ContextPtr context_;
  std::mutex mutex_;
  std::vector<DatasetHandle> idle_;
};

/// One band of an array of (rows, bands, columns).
class BandSource final : public Source {
 public:
  BandSource(const std::string& name, const SourcePtr& bands, Index band)
      : Source({name, {bands->shape()[0], bands->shape()[2]}, bands->encoding()}),
        bands_(bands),
        band_(band) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    bands_->read({{box.start[0], band_, box.start[1]}, {box.count[0], 1, box.count[1]}}, type, out);
  }

 private:
  SourcePtr bands_;
  Index band_;
};

/// Reads the file's tiles or strips through the job's cache, so that they are inflated in parallel
/// and count against its memory.
class Pixels {
 public:
  std::shared_ptr<Handles> handles;
  Extent size;
  int count = 0;  ///< Of bands.
  Encoding encoding;

  Pixels(const fs::path& path, const ContextPtr& context)
      : handles(std::make_shared<Handles>(path, context)), path_(path), context_(context) {}

  void measure(GDALDatasetH dataset) {
    size = {GDALGetRasterYSize(dataset), GDALGetRasterXSize(dataset)};
    count = GDALGetRasterCount(dataset);
    if (count == 0) throw InputError("{} has no bands", path_.string());
    GDALRasterBandH first = GDALGetRasterBand(dataset, 1);
    type_ = GDALGetRasterDataType(first);
    if (encoding_of(type_).stride == 0) type_ = GDT_Float64;  // GDAL converts the rare types.
    encoding = encoding_of(type_);
    int columns = 0;
    int rows = 0;
    GDALGetBlockSize(first, &columns, &rows);
    const Attributes structure = metadata_of(dataset, "IMAGE_STRUCTURE");
    interleaved_ = text_in(structure, "INTERLEAVE") != "BAND";
    const Index bytes = Index{rows} * columns * encoding.stride * (interleaved_ ? count : 1);
    block_ = {std::min(size.rows, rows * divide_up(256 * kKiB, bytes)), columns};
    has_mask_ = (GDALGetMaskFlags(first) & (GMF_PER_DATASET | GMF_NODATA)) == GMF_PER_DATASET;
  }

  /// As stored, with NaN where the file's own mask says that it is invalid.
  [[nodiscard]] SourcePtr band(const std::string& name, int index) {
    const Range group = interleaved_ ? Range{0, count} : Range{index, index + 1};
    SourcePtr source = std::make_shared<BandSource>(name, cached(group), index - group.begin);
    if (!has_mask_) return source;
    return masked(source, {std::make_shared<BandSource>(name, cached({-1, 0}), 0)});
  }

 private:
  /// Bands that are stored together. Band -1 is the mask.
  SourcePtr cached(Range group) {
    SourcePtr& source = groups_[group.begin];
    if (source) return source;
    const bool is_mask = group.begin < 0;
    const Encoding stored = is_mask ? encoding_of(GDT_Byte) : encoding;
    const Shape chunk{block_.rows, group.size(), block_.columns};
    const auto load = [=, open = handles, type = type_, path = path_](const Box& inside,
                                                                      StoredChunk& into) {
      std::byte* out = into.allocate(element_count(chunk) * stored.stride).data();
      const auto y = static_cast<int>(inside.start[0]);
      const auto x = static_cast<int>(inside.start[2]);
      const auto rows = static_cast<int>(inside.count[0]);
      const auto columns = static_cast<int>(inside.count[2]);
      const Index row_bytes = chunk[2] * stored.stride;
      std::vector<int> numbers;
      for (Index i = group.begin; i < group.end; ++i) numbers.push_back(static_cast<int>(i + 1));
      open->use([&](GDALDatasetH dataset) {
        const Calls calls;
        const CPLErr result =
            is_mask ? GDALRasterIO(GDALGetMaskBand(GDALGetRasterBand(dataset, 1)), GF_Read, x, y,
                                   columns, rows, out, columns, rows, GDT_Byte, 1,
                                   static_cast<int>(row_bytes))
                    : GDALDatasetRasterIOEx(dataset, GF_Read, x, y, columns, rows, out, columns,
                                            rows, type, static_cast<int>(numbers.size()),
                                            numbers.data(), stored.stride, row_bytes * group.size(),
                                            row_bytes, nullptr);
        GDALFlushCache(dataset);
        calls.require(result == CE_None, Fault::input,
                      fmt::format("cannot read {}, which is damaged at row {}", path.string(), y));
      });
      return StoredChunk::Form::plain;
    };
    const StoredArray array =
        chunked_source({path_.string(), {size.rows, group.size(), size.columns}, stored},
                       {.chunk = chunk, .inflates = true, .load = load}, context_);
    context_->cache.add_demand(array.demand);
    source = array.source;
    return source;
  }

  fs::path path_;
  ContextPtr context_;
  GDALDataType type_ = GDT_Unknown;
  Extent block_;
  bool interleaved_ = false;
  bool has_mask_ = false;
  std::map<Index, SourcePtr> groups_;
};

/// GDAL would read the missing end of an ENVI file as zeros.
void require_whole(const fs::path& path, const Attributes& header, const Pixels& pixels) {
  if (text_in(header, "file_compression").value_or("0") != "0") return;
  const Index expected =
      parse_integer(text_in(header, "header_offset").value_or("")).value_or(0) +
      capped_product(pixels.size.rows * pixels.size.columns, pixels.count * pixels.encoding.stride);
  std::error_code unknown;
  if (const auto bytes = static_cast<Index>(fs::file_size(path, unknown)); bytes < expected) {
    throw InputError("{} has {} bytes, but its header describes {}", path.string(), bytes,
                     expected);
  }
}

RasterBand describe_band(GDALDatasetH dataset, int index, const std::shared_ptr<Pixels>& pixels) {
  GDALRasterBandH band = GDALGetRasterBand(dataset, index + 1);
  RasterBand described{GDALGetDescription(band),
                       {pixels->size.rows, pixels->size.columns},
                       pixels->encoding,
                       metadata_of(band)};
  if (const std::string units = GDALGetRasterUnitType(band); !units.empty()) {
    described.attributes["units"] = units;
  }
  int has_no_data = 0;
  const double marker = GDALGetRasterNoDataValue(band, &has_no_data);
  if (has_no_data != 0) described.attributes["_FillValue"] = marker;
  const Packed scaling{.scale = GDALGetRasterScale(band, nullptr),
                       .offset = GDALGetRasterOffset(band, nullptr)};
  described.open = [=](const std::string& name, std::optional<double> no_data) {
    Packed packed = scaling;
    const bool single = pixels->encoding.scalar == Scalar::float32;
    if (no_data)
      packed.add_missing(single ? static_cast<float>(*no_data) : *no_data, pixels->encoding);
    return unpacked(pixels->band(name, index), packed);
  };
  return described;
}

}  // namespace
}  // namespace gpuproc::gdal

gpuproc::RasterFile gpuproc::open_raster_file(const std::filesystem::path& path,
                                              const ContextPtr& context) {
  for (const auto& sidecar : gdal::sidecars_of(path)) context->files.add(sidecar);
  const auto pixels = std::make_shared<gdal::Pixels>(path, context);
  RasterFile file;
  pixels->handles->use([&](GDALDatasetH dataset) {
    const gdal::Calls calls;
    pixels->measure(dataset);
    file.metadata = gdal::metadata_of(dataset);
    if (Attributes header = gdal::metadata_of(dataset, "ENVI"); !header.empty()) {
      gdal::require_whole(path, header, *pixels);
      file.metadata.merge(header);
    }
    const std::optional<Georeference> place = gdal::georeference_of(dataset);
    for (int i = 0; i < pixels->count; ++i) {
      Attributes& attributes =
          file.bands.emplace_back(gdal::describe_band(dataset, i, pixels)).attributes;
      if (place) attributes.merge(place->attributes());
      if (!place && gdal::GDALGetGCPCount(dataset) > 0) attributes["control_points"] = Index{1};
    }
  });
  return file;
}
