#include "io/hdf5/write/skeleton.hpp"

#include <hdf5_hl.h>

#include <array>
#include <cmath>

#include "io/hdf5/attributes.hpp"
#include "io/hdf5/types.hpp"
#include "io/map/georeference.hpp"
#include "io/stall_watch.hpp"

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

H5::DataSet create_dataset(H5::H5File& file, const std::string& path, const H5::DataType& type,
                           const Shape& shape, const H5::DSetCreatPropList& storage) {
  const H5::LinkCreatPropList link;
  link.setCharEncoding(H5T_CSET_UTF8);
  create_groups_above(file, path, link);
  check(H5Pset_obj_track_times(storage.getId(), false));  // The same job gives the same bytes.
  return file.createDataSet(path, type, make_space(shape), storage, H5::DSetAccPropList::DEFAULT,
                            link);
}

void write_coordinates(const H5::DataSet& scale, const Axis& axis) {
  constexpr Index kPiece = 64 * kKiB;
  for (Index i = 0; i < divide_up(axis.size, kPiece); ++i) {
    const Range range = piece({0, axis.size}, kPiece, i);
    StallWatch::note(true);  // A long axis takes a while, all under one lock.
    std::vector<double> values(range.size());
    for (Index k = 0; k < range.size(); ++k) values[k] = axis.value(range.begin + k);
    scale.write(values.data(), H5::PredType::NATIVE_DOUBLE, make_space({range.size()}),
                select(scale, {{range.begin}, {range.size()}}));
  }
}

void write_axis(H5::H5File& file, const Axis& axis) {
  const H5::DataSet scale =
      create_dataset(file, axis.name, output_type(axis.type), {axis.size}, {});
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

void write_grid_mapping(H5::H5File& file, const Georeference& georeference) {
  const H5::DataSet mapping =
      create_dataset(file, kGridMapping, output_type(ElementType::int64), {}, {});
  const Index zero = 0;
  mapping.write(&zero, output_type(ElementType::int64));
  write_attributes(mapping, georeference.mapping_attributes());
}

/// Older netCDF libraries show a compound variable only if its type has a name, and came before it.
void name_complex_type(H5::H5File& file, const Layout& layout, const H5::DataType& type) {
  std::string name = fmt::format("complex{}", 8 * type.getSize());
  const auto is_taken = [&name](const auto& array) {
    return (array.name + "/").starts_with(name + "/");
  };
  while (std::ranges::any_of(layout.datasets, is_taken) ||
         std::ranges::any_of(layout.axes, is_taken)) {
    name += "_type";
  }
  if (file.nameExists(name)) return;
  const Id creation(H5Pcreate(H5P_DATATYPE_CREATE));
  check(H5Pset_obj_track_times(*creation, false));
  check(H5Tcommit2(file.getId(), name.c_str(), *Id(H5Tcopy(type.getId())), H5P_DEFAULT, *creation,
                   H5P_DEFAULT));
}

/// netCDF and GDAL take the fill value for the mark of missing data. Without one, GDAL reads NaN
/// as 0.
void set_nan_as_fill(const H5::DSetCreatPropList& storage, const H5::DataType& type, bool single) {
  const std::array<float, 2> singles{NAN, NAN};
  const std::array<double, 2> doubles{NAN, NAN};
  storage.setFillValue(type, single ? static_cast<const void*>(singles.data()) : doubles.data());
}

}  // namespace

std::vector<H5::DataSet> write_skeleton(H5::H5File& file, const Layout& layout,
                                        const StorageOf& storage_of) {
  write_attributes(file.openGroup("/"), layout.attributes);
  for (const Axis& axis : layout.axes) {
    if (!exists(file, axis.name)) write_axis(file, axis);
  }
  if (const auto georeference = Georeference::in(layout.attributes)) {
    if (!exists(file, kGridMapping)) write_grid_mapping(file, *georeference);
  }
  const std::string names = text_attribute(file.getId(), "complex_names");
  std::vector<H5::DataSet> datasets;
  for (const Dataset& dataset : layout.datasets) {
    const H5::DataType type =
        names.empty() ? output_type(dataset.type) : output_type(dataset.type, names);
    if (is_complex(dataset.type)) name_complex_type(file, layout, type);
    const H5::DSetCreatPropList storage = storage_of(dataset);
    if (!is_integer(dataset.type)) {
      set_nan_as_fill(storage, type, is_single_precision(dataset.type));
    }
    const H5::DataSet& created = datasets.emplace_back(
        create_dataset(file, dataset.name, type, layout.shape(dataset), storage));
    write_attributes(created, dataset.attributes);
    for (unsigned i = 0; i < dataset.axes.size(); ++i) {
      check(H5DSattach_scale(created.getId(), file.openDataSet(dataset.axes[i]).getId(), i));
    }
  }
  return datasets;
}

}  // namespace gpuproc::hdf5
