"""Which mask belongs to which image. Only names matter, so the files are empty."""

import unicodedata
import zipfile
from pathlib import Path

import pytest

from kernelscope import InputError
from kernelscope.io.annotations.masks import is_mask_file, mask_for, pair_masks


def make(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def paired(root, below=".", recursive=False):
    pairing = pair_masks(root / below, recursive)
    pairs = [" ".join(path.relative_to(root).as_posix() for path in pair) for pair in pairing.pairs]
    return pairs, {notice.code: notice.text for notice in pairing.notices}


@pytest.mark.parametrize(
    "pair",
    [
        "a.png a.masks.png",
        "a.1.tif a.1_masks.tif",
        "a.tif a_cp_masks.png",
        "a_img.tif a_masks.tif",
        "a_img.tif a_img_cp_masks.png",
        "a.tif a_seg.npy",
        "a.tif a_mask.png",
        "a.tif a.objects.tif",
        "a.tif a.zip",
        "a.tif a_rois.zip",
        "a.tif a_RoiSet.zip",
        "a.tif RoiSet.zip",
        "a.tif a.roi",
        "a.tif a.geojson",
        "a.ome.tif a.ome.tif.geojson",
        "a.ome.tif a.geojson",
        "Well.TIF well_MASKS.PNG",
        f"{unicodedata.normalize('NFD', 'zellé')}.png zellé.masks.png",
        "a.tif masks/a_cp_masks.png",
        "images/a.tif masks/a.tif",
        "Images/a.tif Labels/a_label.png",
        "images/a.png truth/a.masks.png",
    ],
)
def test_each_layout_pairs_for_examples_and_for_measuring(tmp_path, pair):
    make(tmp_path, pair)
    assert paired(tmp_path) == ([pair], {})
    image, mask = (tmp_path / name for name in pair.split())
    assert mask_for(image, tmp_path) == mask_for(image, mask.parent) == mask
    assert not is_mask_file(image)


def test_by_products_and_hidden_files_are_neither_images_nor_masks(tmp_path):
    by_products = (
        "a_flows.tif a_cp_output.png a_outlines.png a_cp_output_cp_masks.png a_dP_cp_masks.tif "
        "a_flows_cp_masks.tif a_outlines_cp_masks.png a.overlay.png a.grown.labels.tif"
    )
    make(tmp_path, f"a.tif a_masks.tif ._a.tif ._a.masks.png a_cp_outlines.txt {by_products}")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.tif", "a backup")
    assert paired(tmp_path) == (["a.tif a_masks.tif"], {})
    assert all(is_mask_file(tmp_path / name) for name in by_products.split())


def test_an_image_may_be_named_like_a_mask(tmp_path):
    make(tmp_path, "face_mask.png face_mask.masks.png")
    assert paired(tmp_path) == (["face_mask.png face_mask.masks.png"], {})


@pytest.mark.parametrize("below", [".", "train", "train/images", "train/masks"])
def test_stardists_layout_is_found_from_each_of_its_folders(tmp_path, below):
    make(tmp_path, "train/images/a.tif train/masks/a.tif test/images/b.tif test/masks/b.tif")
    assert paired(tmp_path, below)[0] == ["train/images/a.tif train/masks/a.tif"]


@pytest.mark.parametrize("below", [".", "images/train", "masks/train"])
def test_the_training_folder_may_lie_within_images_and_masks(tmp_path, below):
    make(tmp_path, "images/train/a.tif masks/train/a.tif images/val/a.tif masks/val/a.tif")
    assert paired(tmp_path, below)[0] == ["images/train/a.tif masks/train/a.tif"]


def test_two_folders_of_masks_are_never_chosen_between(tmp_path):
    make(tmp_path, "images/a.tif masks/a.tif labels/a.tif")
    with pytest.raises(InputError, match="several masks"):
        pair_masks(tmp_path, recursive=True)
    with pytest.raises(InputError, match="several masks"):
        mask_for(tmp_path / "images/a.tif", tmp_path)
    assert paired(tmp_path, "labels")[0] == ["images/a.tif labels/a.tif"]


def test_an_image_never_takes_the_mask_of_a_namesake_above_it(tmp_path):
    make(tmp_path, "a.png a.masks.png 2/a.png")
    with pytest.raises(InputError, match="has no mask"):
        mask_for(tmp_path / "2/a.png", tmp_path, Path("2/a.png"))


def test_a_tree_is_paired_folder_by_folder(tmp_path):
    pairs = ["1/a.png 1/a.zip", "2/a.png 2/masks/a.png", "3/images/a.png 3/masks/a.png"]
    make(tmp_path, " ".join(pairs) + " .old/a.png .old/a.zip")
    assert paired(tmp_path, recursive=True) == (pairs, {})


def test_what_cannot_be_paired_is_named(tmp_path):
    make(tmp_path, "a.png a.zip b.png b.zip b.masks.png c.png c.tif c.zip d.png e.masks.png")
    make(tmp_path, "RoiSet.zip")
    pairs, notices = paired(tmp_path)
    assert pairs == ["a.png a.zip"]
    assert "b.png (b.masks.png, b.zip)" in notices["several-masks"]
    assert "c.zip (c.png, c.tif)" in notices["several-images"]
    assert "'d.png'" in notices["not-annotated"]
    assert "'RoiSet.zip', 'e.masks.png'" in notices["mask-without-image"]
    for name, code in {"b": "several-masks", "c": "several-images", "d": "no-mask"}.items():
        with pytest.raises(InputError, match=f"{name}.png") as error:
            mask_for(tmp_path / f"{name}.png", tmp_path)
        assert error.value.notice.code == code


def test_a_folder_without_pairs_says_why(tmp_path):
    make(tmp_path, "a.png b.masks.png")
    with pytest.raises(InputError, match=r"No image in .* has a mask.*'b.masks.png'"):
        pair_masks(tmp_path)


@pytest.mark.parametrize(
    "masks",
    [
        "a_cp_masks.png a_seg.npy a_rois.zip",
        "a_seg.npy a_rois.zip",
        "a.objects.tif a.rois.zip a.objects.geojson",
        "a.masks.png a.objects.tif",
    ],
)
def test_other_forms_of_one_result_and_our_own_results_give_way(tmp_path, masks):
    make(tmp_path, f"a.tif {masks}")
    best = masks.split()[0]
    pairs, notices = paired(tmp_path)
    assert pairs == [f"a.tif {best}"] and list(notices) == ["other-masks"]
    assert mask_for(tmp_path / "a.tif", tmp_path) == tmp_path / best


def test_drawn_and_predicted_cellpose_masks_are_two_masks(tmp_path):
    make(tmp_path, "a.tif a_masks.tif a_cp_masks.tif")
    with pytest.raises(InputError, match="several masks"):
        mask_for(tmp_path / "a.tif", tmp_path)


def test_a_tree_of_images_takes_mirrored_masks_or_flat_ones_with_names_of_their_own(tmp_path):
    make(tmp_path, "in/1/a.png in/2/a.png in/2/b.png out/1/a.png out/a.png out/b.png")

    def find(name):
        return mask_for(tmp_path / "in" / name, tmp_path / "out", Path(name))

    assert find("1/a.png") == tmp_path / "out/1/a.png"
    assert find("2/b.png") == tmp_path / "out/b.png"
    with pytest.raises(InputError, match="has no mask"):
        find("2/a.png")
