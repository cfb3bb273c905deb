"""Model, bank and feature files."""

import contextlib
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from sklearn.pipeline import make_pipeline

import lbpcore as lc
import pictures
from lbpcore._descriptors.naming import named

# Written once by the release that introduced each format version, and never rewritten.
RELEASED = Path(__file__).parent.parent / "stored"
KINDS = ["noise", "smooth", "two-level"]


def every_descriptor():
    return lc.Concat(
        lc.Joint(
            lc.LBP(4, 1.5, border=("valid", "wrap")), lc.VAR(cuts=[1.25, 99], pixel_kind="8-bit")
        ),
        lc.LBP(2, 1, [0, 1, 1, 2], sampling="nearest"),
        lc.BSIF.from_filters(np.arange(18).reshape(2, 3, 3) % 5 - 2),
        lc.LPQ(),
        lc.CLBP(4, means="image"),
        lc.LTP(threshold=2),
    )


def trained(labels=KINDS, **settings):
    features = lc.TextureFeatures(lc.Joint(lc.LBP(), lc.VAR(bins=4)), grid=(1, 2))
    images = [pictures.picture(kind, (30, 30)) for kind in KINDS]
    return make_pipeline(features, lc.HistogramClassifier(**settings)).fit(images, labels), images


def test_version_1_files_open():
    model = lc.load_model(RELEASED / "model-1.npz")
    assert (
        model[0].descriptor_
        == named(str(RELEASED / "features-1.npz")).descriptor
        == every_descriptor()
    )
    assert (
        model.predict([pictures.picture(kind, (30, 30), seed=4) for kind in KINDS]).tolist()
        == KINDS
    )
    assert lc.BSIF.from_file(RELEASED / "bank-1.npz") == every_descriptor().parts[2]


def check_results_of_release_0_2(descriptor):
    with np.load(RELEASED / "results-0.2.0.npz") as then:
        regions = {
            "masked": {"mask": then["mask"]},
            "windows": {"window": 32, "step": 16},
            "labelled": {"labels": then["labels"]},
        }
        for name, arguments in regions.items():
            found = descriptor.histogram(then["image"], **arguments)
            np.testing.assert_array_equal(found, then[name])


def check_models_of_release_0_2(model, pooled):
    check_results_of_release_0_2(model[0].descriptor_)
    with np.load(RELEASED / "results-0.2.0.npz") as then:
        rows = lc.extract(model[0].descriptor_, [then["image"]], masks=[then["mask"]], grid=(1, 2))
        np.testing.assert_allclose(model[1].class_distances(rows), then["distances"], rtol=1e-5)
        assert model.predict(then["train"]).tolist() == KINDS
        assert pooled.predict(then["train"]).tolist() == KINDS


def test_version_2_models_give_what_they_gave(tmp_path):
    models = [lc.load_model(RELEASED / f"{name}-2.npz") for name in ("model", "pooled")]
    check_models_of_release_0_2(*models)
    lc.save_model(tmp_path / "again.npz", models[0])
    check_results_of_release_0_2(lc.load_model(tmp_path / "again.npz")[0].descriptor_)


def test_version_2_feature_files_give_what_they_gave():
    with np.load(RELEASED / "results-0.2.0.npz") as then:
        image, mask, labels = then["image"], then["mask"], then["labels"]
    with lc.load_features(RELEASED / "windows-2.npz") as table:
        check_results_of_release_0_2(table.descriptor)
        expected = table.descriptor.histogram(image, window=32, mask=mask)
        np.testing.assert_array_equal(table.features, expected.reshape(6, -1))
    with lc.load_features(RELEASED / "labels-2.csv") as table:
        expected = table.descriptor.histogram(image, labels=labels, norm="l1")
        np.testing.assert_allclose(table.features, expected[1:], rtol=1e-6)
        assert table.labels.tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("ignore:Trying to unpickle")  # of another scikit-learn
@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 pickled their arrays")
def test_pickles_of_release_0_2_give_what_they_gave():
    objects = pickle.loads((RELEASED / "objects-0.2.0.pickle").read_bytes())
    check_models_of_release_0_2(objects["model"], objects["pooled"])
    check_results_of_release_0_2(objects["descriptor"])
    assert objects["volumes"] == lc.LBPTOP(4)
    assert objects["names"] == {name: getattr(lc, name) for name in objects["names"]}


@pytest.mark.parametrize("name", ["model", "windows-model", "one-class"])
def test_version_3_models_give_what_they_gave(tmp_path, name):
    model = lc.load_model(RELEASED / f"{name}-3.npz")
    lc.save_model(tmp_path / "again.npz", model)
    with np.load(RELEASED / "results-0.3.0.npz") as then:
        probes = then["probes"]
        for each in model, lc.load_model(tmp_path / "again.npz"):
            found = each[1].class_distances(each[0].transform(probes))
            np.testing.assert_allclose(found, then[f"{name}-3"], rtol=1e-4)
            mapped = lc.predict_map(each, probes[0], window=32).distances
            np.testing.assert_allclose(mapped, then[f"{name}-3-map"], rtol=1e-4)


def test_stored_models_with_a_window_meet_images_through_it():
    with np.load(RELEASED / "results-0.3.0.npz") as then:
        probe = then["probes"][0]
        worst = then["one-class-3-map"].max()
    inspector = lc.load_model(RELEASED / "one-class-3.npz")  # Its step is above its window.
    assert inspector.class_distances([probe])[0, 0] == pytest.approx(worst, rel=1e-4)
    with pytest.raises(ValueError, match="no threshold"):
        inspector.predict([probe])

    model = lc.load_model(RELEASED / "windows-model-3.npz")
    rows = model[0].descriptor_.histogram(probe, window=32, step=16, centred=True, norm="l1")
    expected = model[1].class_distances(rows.reshape(-1, rows.shape[-1])).mean(axis=0)
    np.testing.assert_allclose(model.class_distances([probe])[0], expected, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Trying to unpickle")  # of another scikit-learn
@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 pickled their arrays")
def test_pickles_of_release_0_3_stay_plain_pipelines():
    objects = pickle.loads((RELEASED / "objects-0.3.0.pickle").read_bytes())
    with np.load(RELEASED / "results-0.3.0.npz") as then:
        for key, name in ("windows", "one-class"), ("whole", "model"):
            model = objects[key]
            assert not isinstance(model, lc.TextureModel)
            expected = model.classes_[then[f"{name}-3"].argmin(axis=1)]
            np.testing.assert_array_equal(model.predict(then["probes"]), expected)
            found = model[1].class_distances(model[0].transform(then["probes"]))
            np.testing.assert_allclose(found, then[f"{name}-3"], rtol=1e-4)
    assert objects["windows"][1].window_ == (32, 32)
    assert isinstance(objects["map"], lc.TextureMap)


@pytest.mark.filterwarnings("ignore:Trying to unpickle")  # of another scikit-learn
@pytest.mark.parametrize("name", ["kernel", "inspector", "strokes"])
def test_models_of_release_0_4_give_what_they_gave(name):
    models = [lc.load_model(RELEASED / f"{name}-4.npz")]
    if np.__version__ >= "2":  # NumPy 2 pickled their arrays
        models.append(pickle.loads((RELEASED / "objects-0.4.0.pickle").read_bytes())[name])
    with np.load(RELEASED / "results-0.3.0.npz") as older:
        probes = older["probes"]
    with np.load(RELEASED / "results-0.4.0.npz") as then:
        for model in models:
            np.testing.assert_allclose(model.class_distances(probes), then[name], 1e-4, 1e-4)


@pytest.mark.parametrize("metric", ["kernel", "mahalanobis"])
def test_no_array_of_a_wrong_shape_or_value_is_used(tmp_path, rng, metric):
    images = rng.integers(0, 256, (4, 96, 96), np.uint8)
    model = lc.train(images, [0, 1] * 2, descriptor="lbp", metric=metric, window=16)
    lc.save_model(path := tmp_path / "model.npz", model)
    with np.load(path) as file:
        arrays = dict(file)
    assert ("class_scatters" in arrays) == (metric == "mahalanobis")
    for name, array in arrays.items():
        changes = [array[1:], array[None]] if array.ndim and array.size else []
        changes += [array * np.nan] if array.dtype.kind == "f" and array.size else []
        for changed in changes:
            np.savez(path, **arrays | {name: changed})
            with pytest.raises(ValueError, match="as a model"):
                lc.load_model(path)


@pytest.mark.parametrize("labels", [KINDS, [3, 1, 2], np.array(["é", "=1", "木"], object)])
@pytest.mark.parametrize("models", ["sample", "class"])
def test_a_model_comes_back_whole(tmp_path, labels, models):
    model, images = trained(labels, metric="chi2", models=models)
    lc.save_model(tmp_path / "model", model)
    loaded = lc.load_model(tmp_path / "model")
    assert repr(loaded.steps) == repr(model.steps)
    assert loaded[0].descriptor_ == model[0].descriptor_
    np.testing.assert_array_equal(loaded[1].models_, model[1].models_, strict=True)
    assert loaded.predict(images).tolist() == list(labels)
    assert os.listdir(tmp_path) == ["model"]


def test_a_version_1_model_can_be_added_to(photo, tmp_path):
    model = lc.load_model(RELEASED / "model-1.npz")
    model[1].partial_fit(model[0].transform([photo]), ["photograph"])
    lc.save_model(tmp_path / "model.npz", model)
    images = [photo[9:], pictures.picture("noise", (30, 30))]
    assert lc.load_model(tmp_path / "model.npz").predict(images).tolist() == ["photograph", "noise"]


@pytest.mark.filterwarnings("ignore:Trying to unpickle")  # of another scikit-learn
@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 pickled their arrays")
def test_pickles_of_release_0_1_open():
    *fitted, unfitted = pickle.loads((RELEASED / "pipelines-0.1.0.pickle").read_bytes())
    images = [pictures.picture(kind, (30, 30), seed=4) for kind in KINDS]
    for model in (*fitted, unfitted.fit(images * 2, KINDS * 2)):
        assert model.predict(images).tolist() == KINDS
        assert model[1].class_distances(model[0].transform(images)).shape == (3, 3)
        assert b"lbpcore." not in pickle.dumps(model)
    names = pickle.loads((RELEASED / "names-0.1.0.pickle").read_bytes())
    assert len(names) > 20
    assert names == {name: getattr(lc, name) for name in names}


def test_settings_and_changes_survive_and_what_is_forgotten_leaves_no_trace(tmp_path):
    settings = {"weights": np.array([1, 2.5]), "max_distance": 0.1, "unknown": "?"}
    model, images = trained(["a", "b", "a secret name"], metric="chi2", **settings)
    secret = model[0].transform(images)[2]
    model[1].forget("a secret name").partial_fit(model[0].transform([images[0].T]), ["c"])
    lc.save_model(path := tmp_path / "model.npz", model)
    loaded = lc.load_model(path)
    assert loaded.predict([*images, images[0].T]).tolist() == ["a", "b", "?", "c"]
    rows = model[0].transform(images)
    np.testing.assert_array_equal(loaded[1].class_distances(rows), model[1].class_distances(rows))
    for content in (path.read_bytes(), pickle.dumps(model)):
        for trace in (secret.tobytes(), "secret".encode("utf-32-le"), b"secret", b"U13"):
            assert trace not in content


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model.npz").write_bytes(b"old")
    unfitted = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier())
    for wrong in (unfitted, unfitted[:1], lc.LBP()):
        with pytest.raises((TypeError, ValueError), match=r"not fitted|must be a Pipeline"):
            lc.save_model(path, wrong)
    assert path.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["model.npz"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_saving_keeps_links_and_permissions(tmp_path):
    (real := tmp_path / "real.npz").touch(0o600)
    (link := tmp_path / "link.npz").symlink_to(real)
    lc.BSIF().save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert lc.BSIF.from_file(real) == lc.BSIF()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 5}, "format version is 5"),
        ({"kind": "bank"}, "is a bank file"),
        ({"classes": np.array([print] * 3)}, "allow_pickle"),
        ({"descriptor": '{"type": "eval"}'}, "unknown"),
        ({"descriptor": '{"type": "LBP", "P": -1}'}, "P"),
        ({"descriptor": '{"type": "LBP"}'}, "features"),
        ({"descriptor": '{"type": "Concat", "parts": ["other.npz"]}'}, "text in place"),
        ({"model_classes": [0, 1, 7]}, "out of bounds"),
        ({"histograms": -np.ones((3, 80))}, "negative"),
    ],
)
def test_a_wrong_model_is_refused(tmp_path, change, cause):
    lc.save_model(path := tmp_path / "model.npz", trained()[0])
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | change)
    with pytest.raises(ValueError, match=f"model.npz as a model: .*{cause}"):
        lc.load_model(path)


@pytest.mark.parametrize("name", ["model.npz", "bank.npz", "bank.mat", "packed.mat"])
def test_damaged_files_give_clean_errors(tmp_path, rng, name):
    path, load = tmp_path / name, lc.load_model if name == "model.npz" else lc.BSIF.from_file
    if name.endswith(".mat"):
        savemat(
            path,
            {"ICAtextureFilters": lc.BSIF(3, 5).filters.T},
            do_compression=name == "packed.mat",
        )
    else:
        lc.save_model(path, trained()[0]) if name == "model.npz" else lc.BSIF(3, 5).save(path)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 8, 37):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=name):
            load(path)
    for place in [*range(116, 260), *rng.integers(0, len(whole), 100)]:
        for value in (0, 14, 99, 255):
            path.write_bytes(whole[:place] + bytes([value]) + whole[place + 1 :])
            with contextlib.suppress(ValueError):  # some bytes do not matter
                load(path)
