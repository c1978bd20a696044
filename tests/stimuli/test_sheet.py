import numpy as np

from visforage.stimuli.load import load_stimuli
from visforage.stimuli.sheet import contact_sheet
from visforage.stimuli.spec import Stimuli


def test_the_sheet_shows_each_rows_exemplars_with_the_held_out_ones_apart(tmp_path):
    colours = np.array([(n, 200, 0) for n in range(40)], np.uint8)
    images = np.broadcast_to(colours[:, None, None], (40, 8, 8, 3))
    np.savez(tmp_path / "flat.npz", images=images, labels=np.arange(40) // 20)
    spec = Stimuli(source="images", path=tmp_path / "flat.npz", held_out=5)
    stimuli = load_stimuli(spec, ["0", "1"])
    sheet = np.asarray(contact_sheet(stimuli, [("poison −5: 1", 1), ("nourishment +10: 0", 0)]))

    places = [np.argwhere((sheet == colour).all(2)) for colour in colours[stimuli.source_index]]
    assert [len(pixels) > 0 for pixels in places] == (
        [True] * 12 + [False] * 3 + [True] * 4 + [False]
    ) * 2
    (first_top, _), (second_top, _) = places[20][0], places[0][0]
    assert first_top < second_top
    first, second, last, held_out = (places[n][0, 1] for n in (0, 1, 11, 15))
    assert held_out - last > second - first

    recaptioned = contact_sheet(stimuli, [("poison −9: 1", 1), ("nourishment +10: 0", 0)])
    changed_rows = np.flatnonzero((np.asarray(recaptioned) != sheet).any((1, 2)))
    assert first_top <= changed_rows.min() <= changed_rows.max() < second_top
