#include "io/gdal/cog_writer.hpp"

#include <fcntl.h>

#include <bit>
#include <cmath>

#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/gdal/library.hpp"
#include "io/gdal/tiff_tag.hpp"

namespace gpuproc::gdal {
namespace {

namespace fs = std::filesystem;

double no_data_of(const Dataset& dataset) {
  return number_in(dataset.attributes, "no_data").value_or(NAN);
}

/// All bands of a GeoTIFF share their type and their no-data value.
ElementType band_type(const Layout& layout) {
  const auto is_like_first = [&](const Dataset& dataset) {
    return dataset.type == ElementType::uint8 &&
           no_data_of(dataset) == no_data_of(layout.datasets.front());
  };
  return std::ranges::all_of(layout.datasets, is_like_first) ? ElementType::uint8
                                                             : ElementType::float32;
}

Index bytes_of_bands(const Layout& layout) {
  const Index pixels = capped_product(layout.axis("row").size, layout.axis("column").size);
  return capped_product(pixels, length_of(layout.datasets) * size_of(band_type(layout)));
}

void set_metadata(GDALMajorObjectH object, const Attributes& attributes) {
  for (const auto& [key, value] : attributes) {
    const std::array elsewhere{"geotransform", "crs_wkt",     "map_units",
                               "grid_mapping", "coordinates", "no_data"};
    if (std::ranges::count(elsewhere, key) > 0) continue;
    const std::string text =
        std::visit([](const auto& item) { return fmt::format("{}", item); }, value);
    // A file name may be any bytes, but the metadata is XML in UTF-8.
    const Json valid = Json::parse(Json(printable(text)).text());
    GDALSetMetadataItem(object, key.c_str(), std::get<std::string>(valid.value()).c_str(), nullptr);
  }
}

void set_colours(GDALRasterBandH band, const std::string& colours) {
  const std::unique_ptr<void, void (*)(void*)> table(GDALCreateColorTable(GPI_RGB),
                                                     GDALDestroyColorTable);
  int label = 0;
  for (const std::string& colour : split(colours, ' ')) {
    const auto level = [&colour](std::size_t primary) {
      return static_cast<short>(std::stoi(colour.substr(1 + 2 * primary, 2), nullptr, 16));
    };
    const GDALColorEntry entry{level(0), level(1), level(2), 255};
    GDALSetColorEntry(table.get(), label++, &entry);
  }
  GDALSetRasterColorTable(band, table.get());
}

/// How GDAL is to make a COG. A tile holds all bands, and GDAL keeps several tiles for each thread.
struct CogEffort {
  Index tile_side = 512;
  int threads = 1;

  CogEffort(Index bands, int most_threads, std::optional<Index> room)
      : tile_side(bands > 64   ? 128
                  : bands > 17 ? 256
                               : 512),
        threads(most_threads) {
    const auto is_too_much = [&] {
      return room &&
             (4 + Index{2} * threads) * tile_side * tile_side * bands * Index{sizeof(float)} >
                 *room;
    };
    while (is_too_much() && tile_side > 256) tile_side /= 2;
    while (is_too_much() && threads > 1) --threads;
    while (is_too_much() && tile_side > 64) tile_side /= 2;
  }
};

/// The overviews of a COG come before its pixels, so it cannot be written as the rows arrive. They
/// go to a raw file first, and GDAL makes the COG of that. It holds one band after another, since
/// GDAL 3.6 mixes up interleaved ones when it reads whole rows directly.
class CogSink final : public Sink {
 public:
  CogSink(const Draft& draft, Layout layout)
      : staged_(draft.staged()),
        layout_(std::move(layout)),
        size_{layout_.axis("row").size, layout_.axis("column").size},
        has_bytes_(band_type(layout_) == ElementType::uint8),
        place_(Georeference::in(layout_.attributes)),
        level_(draft.writing().gzip_level.value_or(1)),
        max_memory_(draft.writing().max_memory),
        pool_(draft.pool()) {
    if (has_bytes_) colours_ = text_in(layout_.datasets.back().attributes, kLabelColours);
    if (place_) place_->crs = crs_for_geotiff(place_->crs);
    const auto delay = StagedPath::delay_abandoning();
    folder_ = fs::absolute(staged_.make_scratch());
    const std::string header = fmt::format(
        "ENVI\nsamples = {}\nlines = {}\nbands = {}\ndata type = {}\ninterleave = bsq\n"
        "byte order = {}\n",
        size_.columns, size_.rows, layout_.datasets.size(), has_bytes_ ? 1 : 4,
        std::endian::native == std::endian::big ? 1 : 0);
    const std::unique_ptr<PosixFile> file = create("rows.hdr");
    file->write(0, length_of(header), reinterpret_cast<const std::byte*>(header.data()));
    file->close();
    rows_ = create("rows.bsq");
    rows_->reserve(0, bytes_of_bands(layout_));
  }

  void write(const Block& block, const std::byte* data) override {
    if (block.columns.size() != size_.columns)
      throw InternalError("a band is written in whole rows");
    const Index first = (block.dataset * size_.rows + block.entries.begin) * size_.columns;
    const Range all{0, block.entries.size() * size_.columns};
    if (has_bytes_) return rows_->write(first, all.size(), data);
    const Dataset& dataset = layout_.datasets.at(block.dataset);
    const auto no_data = static_cast<float>(no_data_of(dataset));
    const Decoder decode(native_encoding(dataset.type), ElementType::float32);
    pool_.for_each_piece(all.size(), 64 * kKiB, [&](Range some) {
      std::vector<float> values(some.size());
      auto* bytes = reinterpret_cast<std::byte*>(values.data());
      decode(data + some.begin * decode.stored_size(), some.size(), bytes);
      // One infinity, such as a power of 0 in dB, would spoil the overviews and a viewer's stretch.
      for (float& value : values) value = std::isfinite(value) && value != no_data ? value : NAN;
      rows_->write((first + some.begin) * decode.decoded_size(),
                   some.size() * decode.decoded_size(), bytes);
    });
  }

  void close() override {
    rows_->close();
    const fs::path made = folder_ / "cog.tif";
    translate(made);
    // GDAL marks the band after a table of colours as opacity, whatever it is told.
    if (colours_) clear_alpha_tags(made);
    const auto delay = StagedPath::delay_abandoning();
    std::error_code error;
    fs::rename(made, staged_.temporary(), error);
    if (error) throw OutputError("cannot write {}: {}", staged_.target().string(), error.message());
    fs::remove_all(folder_, error);
  }

 private:
  [[nodiscard]] std::unique_ptr<PosixFile> create(const char* name) const {
    return std::make_unique<PosixFile>(folder_ / name, O_WRONLY | O_CREAT | O_EXCL, Fault::output,
                                       staged_.target());
  }

  void describe(GDALDatasetH image) const {
    if (place_) set_georeference(image, *place_);
    set_metadata(image, layout_.attributes);
    int number = 0;
    for (const Dataset& dataset : layout_.datasets) {
      GDALRasterBandH band = GDALGetRasterBand(image, ++number);
      GDALSetDescription(band, dataset.name.c_str());
      GDALSetRasterNoDataValue(band, has_bytes_ ? no_data_of(dataset) : NAN);
      Attributes own = dataset.attributes;
      std::erase_if(own,
                    [this](const auto& item) { return layout_.attributes.contains(item.first); });
      set_metadata(band, own);
      const std::string units = text_in(own, "units").value_or("");
      if (units == "dB" || units == "degrees") GDALSetRasterUnitType(band, units.c_str());
    }
    if (colours_) set_colours(GDALGetRasterBand(image, 1), *colours_);
  }

  void translate(const fs::path& made) const {
    const std::string doing = "cannot write " + staged_.target().string();
    const Calls calls;
    // Without the first, each tile would pull whole rows through GDAL's cache. The
    // second saves compressing overviews that are read once.
    const ThreadSetting direct("GDAL_ONE_BIG_READ", "YES");
    const ThreadSetting plain("COG_TMP_COMPRESSION", "NONE");
    // The inputs' chunk cache may still hold half of the job's memory. GDAL's takes a quarter.
    const auto quarter = max_memory_ ? std::optional(*max_memory_ / 4) : std::nullopt;
    std::optional<CacheLimit> limit;
    if (quarter) limit.emplace(*quarter);
    const CogEffort effort(length_of(layout_.datasets), usable_threads(pool_.threads()), quarter);
    const DatasetHandle rows = open_raster(folder_ / "rows.bsq");
    const DatasetHandle image(
        GDALCreateCopy(GDALGetDriverByName("VRT"), "", rows.get(), 0, nullptr, nullptr, nullptr));
    calls.require(image != nullptr, Fault::output, doing);
    describe(image.get());
    // A mean of labels means nothing.
    const bool has_labels = is_integer(layout_.datasets.back().type);
    std::vector<std::string> settings{"BIGTIFF=IF_SAFER",
                                      has_labels ? "RESAMPLING=NEAREST" : "RESAMPLING=AVERAGE",
                                      fmt::format("NUM_THREADS={}", effort.threads),
                                      fmt::format("BLOCKSIZE={}", effort.tile_side),
                                      level_ > 0 ? "COMPRESS=DEFLATE" : "COMPRESS=NONE"};
    if (level_ > 0) settings.push_back(fmt::format("LEVEL={}", level_));
    if (level_ > 0 && !has_bytes_) settings.emplace_back("PREDICTOR=YES");
    TextList options(settings);
    const GDALProgressFunc go_on = [](double /*share*/, const char* /*message*/, void* pool) {
      return static_cast<const ThreadPool*>(pool)->is_asked_to_stop() ? 0 : 1;
    };
    DatasetHandle cog(GDALCreateCopy(GDALGetDriverByName("COG"), made.c_str(), image.get(), 0,
                                     options.get(), go_on, &pool_));
    const bool created = cog != nullptr;
    cog.reset();
    pool_.check_stop();
    calls.require(created, Fault::output, doing);
  }

  const StagedPath& staged_;
  Layout layout_;
  Extent size_;
  bool has_bytes_;
  /// A TIFF has one table of colours, for its first band. The last band has the most labels.
  std::optional<std::string> colours_;
  std::optional<Georeference> place_;
  int level_;
  std::optional<Index> max_memory_;
  ThreadPool& pool_;
  fs::path folder_;
  std::unique_ptr<PosixFile> rows_;
};

}  // namespace
}  // namespace gpuproc::gdal

gpuproc::Index gpuproc::least_cog_bytes(const Layout& layout) {
  std::ignore = gdal::library();
  if (std::max(layout.axis("row").size, layout.axis("column").size) >= 2 * kGiB) {
    throw OutputError("a GeoTIFF has under 2^31 rows and columns");
  }
  return gdal::bytes_of_bands(layout);
}

std::unique_ptr<gpuproc::Sink> gpuproc::create_cog(const Draft& draft, const Layout& layout) {
  require_room(draft.staged(), least_cog_bytes(layout));
  return std::make_unique<gdal::CogSink>(draft, layout);
}
