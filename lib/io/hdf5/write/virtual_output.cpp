#include "io/hdf5/types.hpp"
#include "io/hdf5/write/output_file.hpp"
#include "io/hdf5/write/skeleton.hpp"
#include "io/parts/part_file.hpp"

namespace gpuproc {
namespace {

/// In the names of a virtual dataset's sources, % starts a pattern.
std::string literal(const std::string& name) {
  std::string escaped;
  for (const char letter : name) escaped.append(letter == '%' ? 2 : 1, letter);
  return escaped;
}

void map_piece(const H5::DSetCreatPropList& storage, const Shape& shape, const Piece& piece,
               const std::filesystem::path& part) {
  const H5::DataSpace place = hdf5::make_space(shape);
  if (!shape.empty()) {
    const std::vector<hsize_t> start(piece.box.start.begin(), piece.box.start.end());
    const std::vector<hsize_t> count(piece.box.count.begin(), piece.box.count.end());
    place.selectHyperslab(H5S_SELECT_SET, count.data(), start.data());
  }
  hdf5::check(
      H5Pset_virtual(storage.getId(), place.getId(), literal(part.filename().string()).c_str(),
                     literal("/" + piece.name).c_str(), hdf5::make_space(piece.box.count).getId()));
}

}  // namespace

void write_virtual(const StagedPath& staged, Layout whole, const PartSet& set) {
  whole.attributes.merge(set.marks());
  require_room(staged, 64 * kKiB + set.count * kKiB);
  const auto over_parts = [&](const Dataset& dataset) {
    H5::DSetCreatPropList storage;
    const Index lost = -1;  // Where a part is lost; floating values are NaN there.
    if (is_integer(dataset.type)) {
      storage.setFillValue(hdf5::output_type(dataset.type), &lost);
    }
    for (Index part = 0; part < set.count; ++part) {
      for (const Piece& piece : pieces_of(whole, set, part)) {
        if (whole.datasets[piece.dataset].name != dataset.name || piece.flat.empty()) continue;
        map_piece(storage, whole.shape(dataset), piece, set.path(part));
      }
    }
    return storage;
  };
  const hdf5::OutputFile output(staged, hdf5::OutputFile::Mode::create);
  output.guarded([&](H5::H5File& file) { hdf5::write_skeleton(file, whole, over_parts); });
  output.flush();
}

}  // namespace gpuproc
