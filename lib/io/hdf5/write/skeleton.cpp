#include "io/hdf5/write/skeleton.hpp"

#include <hdf5_hl.h>

#include "io/hdf5/attributes.hpp"
#include "io/hdf5/types.hpp"

namespace gpuproc::hdf5 {
namespace {

/// Groups that the library makes by itself would record the time.
void create_groups_above(const H5::H5File& file, const std::string& path,
                         const H5::LinkCreatPropList& link) {
  for (auto end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string group = path.substr(0, end);
    if (file.nameExists(group)) continue;
    const Id creation(H5Pcreate(H5P_GROUP_CREATE));
    check(H5Pset_obj_track_times(*creation, false));
    const Id created(H5Gcreate2(file.getId(), group.c_str(), link.getId(), *creation, H5P_DEFAULT));
  }
}

bool exists(const H5::H5File& file, const std::string& path) {
  const std::size_t slash = path.rfind('/');
  const bool parent =
      slash == std::string::npos || slash == 0 || exists(file, path.substr(0, slash));
  return parent && file.nameExists(path);
}

H5::DataSet create_dataset(H5::H5File& file, const std::string& path, ElementType type,
                           const Shape& shape, const H5::DSetCreatPropList& storage) {
  const H5::LinkCreatPropList link;
  link.setCharEncoding(H5T_CSET_UTF8);
  create_groups_above(file, path, link);
  check(H5Pset_obj_track_times(storage.getId(), false));  // The same job gives the same bytes.
  return file.createDataSet(path, output_type(type), make_space(shape), storage,
                            H5::DSetAccPropList::DEFAULT, link);
}

void write_coordinates(const H5::DataSet& scale, const Axis& axis) {
  constexpr Index kPiece = 64 * kKiB;
  for (Index i = 0; i < divide_up(axis.size, kPiece); ++i) {
    const Range range = piece({0, axis.size}, kPiece, i);
    std::vector<double> values(range.size());
    for (Index k = 0; k < range.size(); ++k) values[k] = axis.value(range.begin + k);
    scale.write(values.data(), H5::PredType::NATIVE_DOUBLE, make_space({range.size()}),
                select(scale, {{range.begin}, {range.size()}}));
  }
}

void write_axis(H5::H5File& file, const Axis& axis) {
  const H5::DataSet scale = create_dataset(file, axis.name, axis.type, {axis.size}, {});
  std::string label = axis.name.substr(axis.name.rfind('/') + 1);
  if (axis.value) {
    write_coordinates(scale, axis);
  } else {
    // netCDF's mark for a dimension without coordinates; it takes no space in the file.
    label = fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", axis.size);
  }
  check(H5DSset_scale(scale.getId(), label.c_str()));
  write_attributes(scale, axis.attributes);
}

}  // namespace

std::vector<H5::DataSet> write_skeleton(H5::H5File& file, const Layout& layout,
                                        const StorageOf& storage_of) {
  write_attributes(file.openGroup("/"), layout.attributes);
  for (const Axis& axis : layout.axes) {
    if (!exists(file, axis.name)) write_axis(file, axis);
  }
  std::vector<H5::DataSet> datasets;
  for (const Dataset& dataset : layout.datasets) {
    const H5::DataSet& created = datasets.emplace_back(create_dataset(
        file, dataset.name, dataset.type, layout.shape(dataset), storage_of(dataset)));
    write_attributes(created, dataset.attributes);
    for (unsigned i = 0; i < dataset.axes.size(); ++i) {
      check(H5DSattach_scale(created.getId(), file.openDataSet(dataset.axes[i]).getId(), i));
    }
  }
  return datasets;
}

}  // namespace gpuproc::hdf5
