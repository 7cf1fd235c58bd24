#include "io/gdal/raster_file.hpp"

#include <algorithm>
#include <map>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/gdal/handles.hpp"
#include "io/gdal/library.hpp"
#include "io/gdal/raster_names.hpp"
#include "io/gdal/vrt.hpp"
#include "io/read/chunked_source.hpp"
#include "io/read/packed_values.hpp"
#include "io/read/validity_mask.hpp"

namespace gpuproc::gdal {
namespace {

namespace fs = std::filesystem;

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
  int count = 0;  ///< The number of bands.
  bool zero_marks_gaps = false;

  Pixels(const fs::path& path, const ContextPtr& context, std::optional<VrtFacts> vrt)
      : handles(std::make_shared<Handles>(path, context, vrt && vrt->is_warped)),
        path_(path),
        context_(context),
        vrt_(std::move(vrt)) {}

  void measure(GDALDatasetH dataset) {
    size = {GDALGetRasterYSize(dataset), GDALGetRasterXSize(dataset)};
    count = GDALGetRasterCount(dataset);
    if (count == 0) throw InputError("{} has no bands", path_.string());
    for (int i = 1; i <= count; ++i) {
      GDALRasterBandH band = GDALGetRasterBand(dataset, i);
      const GDALDataType type = GDALGetRasterDataType(band);
      // GDAL converts the rare types.
      types_.push_back(encoding_of(type).stride == 0 ? GDT_Float64 : type);
      mask_flags_.push_back(GDALGetMaskFlags(band));
    }
    const Attributes structure = metadata_of(dataset, "IMAGE_STRUCTURE");
    const std::string interleave = text_in(structure, "INTERLEAVE").value_or(vrt_ ? "BAND" : "");
    interleaved_ = interleave != "BAND" && std::ranges::count(types_, types_[0]) == count;
    block_ = block_of(dataset);
    // A VRT's own blocks are small squares, which would inflate each block of a source many times.
    if (vrt_ && !vrt_->is_warped && !vrt_->first_raster.empty())
      block_ = block_of(open_raster(vrt_->first_raster).get());
    block_.columns = std::min(block_.columns, size.columns);
    const Index row_bytes = block_.columns * encoding(0).stride * (interleaved_ ? count : 1);
    // SNAP stores each band as one strip. Uncompressed, that can be read a few rows at a time.
    if (!vrt_ && !structure.contains("COMPRESSION") && !structure.contains("NBITS") &&
        block_.columns == size.columns && block_.rows * row_bytes > kLargestStrip) {
      handles->read_directly();
      block_.rows = 1;
    }
    block_.rows = std::min(size.rows, block_.rows * divide_up(256 * kKiB, block_.rows * row_bytes));
  }

  [[nodiscard]] Encoding encoding(int band) const { return encoding_of(types_[band]); }

  /// Whether GDAL makes up zeros for some of the band: a sparse file's tiles, or a mosaic's gaps.
  [[nodiscard]] bool has_gaps(GDALRasterBandH band) const {
    if (context_->options.allow_sparse) return false;
    const Calls calls;
    const int status = GDALGetDataCoverageStatus(
        band, 0, 0, static_cast<int>(size.columns), static_cast<int>(size.rows),
        vrt_ ? 0 : GDAL_DATA_COVERAGE_STATUS_EMPTY, nullptr);
    return (vrt_ && vrt_->is_warped) || (status & GDAL_DATA_COVERAGE_STATUS_EMPTY) != 0;
  }

  /// A band as it is stored, with NaN where the file's mask says that it is invalid.
  [[nodiscard]] SourcePtr band(const std::string& name, int index) {
    const Range group = interleaved_ ? Range{0, count} : Range{index, index + 1};
    SourcePtr source =
        std::make_shared<BandSource>(name, cached(group, false), index - group.begin);
    const int flags = mask_flags_[index];
    if (flags == GMF_ALL_VALID || flags == GMF_NODATA) return source;
    const int owner = (flags & GMF_PER_DATASET) != 0 ? 0 : index;
    return masked(source,
                  {std::make_shared<BandSource>(name, cached({owner, owner + 1}, true), 0)});
  }

 private:
  static constexpr Index kLargestStrip = kMiB;

  static Extent block_of(GDALDatasetH dataset) {
    int columns = 0;
    int rows = 0;
    GDALGetBlockSize(GDALGetRasterBand(dataset, 1), &columns, &rows);
    return {std::max(rows, 1), std::max(columns, 1)};
  }

  /// Bands that are stored together, or the mask of one.
  SourcePtr cached(Range group, bool is_mask) {
    SourcePtr& source = groups_[{group.begin, is_mask}];
    if (source) return source;
    const GDALDataType type = is_mask ? GDT_Byte : types_[group.begin];
    const Encoding stored = encoding_of(type);
    const Shape chunk{block_.rows, group.size(), block_.columns};
    const auto load = [=, open = handles, path = path_](const Box& inside, StoredChunk& into) {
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
            is_mask ? GDALRasterIO(GDALGetMaskBand(GDALGetRasterBand(dataset, numbers[0])), GF_Read,
                                   x, y, columns, rows, out, columns, rows, GDT_Byte, 1,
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
  std::optional<VrtFacts> vrt_;
  std::vector<GDALDataType> types_;
  std::vector<int> mask_flags_;
  Extent block_;
  bool interleaved_ = false;
  std::map<std::pair<Index, bool>, SourcePtr> groups_;
};

RasterBand describe_band(GDALDatasetH dataset, int index, const std::shared_ptr<Pixels>& pixels) {
  GDALRasterBandH band = GDALGetRasterBand(dataset, index + 1);
  RasterBand described{GDALGetDescription(band),
                       {pixels->size.rows, pixels->size.columns},
                       pixels->encoding(index),
                       metadata_of(band)};
  if (const std::string units = GDALGetRasterUnitType(band); !units.empty()) {
    described.attributes["units"] = units;
  }
  int has_no_data = 0;
  const double marker = GDALGetRasterNoDataValue(band, &has_no_data);
  if (has_no_data != 0) {
    described.attributes["_FillValue"] = marker;
  } else if (pixels->has_gaps(band)) {
    described.attributes["_FillValue"] = 0.0;
    pixels->zero_marks_gaps = true;
  }
  const Packed scaling{.scale = GDALGetRasterScale(band, nullptr),
                       .offset = GDALGetRasterOffset(band, nullptr)};
  described.open = [=](const std::string& name, std::optional<double> no_data) {
    Packed packed = scaling;
    const Encoding stored = pixels->encoding(index);
    const bool single = stored.scalar == Scalar::float32;
    if (no_data) packed.add_missing(single ? static_cast<float>(*no_data) : *no_data, stored);
    return unpacked(pixels->band(name, index), packed);
  };
  return described;
}

}  // namespace
}  // namespace gpuproc::gdal

gpuproc::RasterFile gpuproc::open_raster_file(const std::filesystem::path& path,
                                              const ContextPtr& context) {
  for (const auto& sidecar : sidecars_of(path)) context->files.add(sidecar);
  std::optional<gdal::VrtFacts> vrt;
  if (is_vrt(path)) vrt = gdal::inspect_vrt(path, context->files);
  const auto pixels = std::make_shared<gdal::Pixels>(path, context, vrt);
  RasterFile file;
  pixels->handles->use([&](GDALDatasetH dataset) {
    const gdal::Calls calls;
    pixels->measure(dataset);
    file.metadata = gdal::metadata_of(dataset);
    if (!vrt) gdal::require_as_described(path, dataset);
    file.metadata.merge(gdal::metadata_of(dataset, "ENVI"));
    const std::optional<Georeference> place = gdal::georeference_of(dataset);
    for (int i = 0; i < pixels->count; ++i) {
      Attributes& attributes =
          file.bands.emplace_back(gdal::describe_band(dataset, i, pixels)).attributes;
      if (place) attributes.merge(place->attributes());
      if (!place && gdal::GDALGetGCPCount(dataset) > 0) attributes["control_points"] = Index{1};
    }
  });
  if (pixels->zero_marks_gaps) {
    log::warning(
        "{} stores nothing for some of its pixels, and has no no-data value, so 0 reads as NaN; if "
        "zeros are meant, pass --allow-sparse",
        path.string());
  }
  // gdalbuildvrt -separate leaves the bands unnamed, but their files have names.
  for (std::size_t i = 0; vrt && i < std::min(vrt->band_files.size(), file.bands.size()); ++i) {
    if (file.bands[i].name.empty()) file.bands[i].name = vrt->band_files[i].stem();
  }
  return file;
}
