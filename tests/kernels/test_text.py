import pickle
from collections import Counter

import numpy as np
import pytest

from kernscope import InputError
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.base import Use
from kernscope.kernels.text import BagOfWords, Spectrum, words

A = ["the cat sat on the mat", "a cat", "I a I", "to  be\nor not", "x"]
B = ["the dog", "a", "be not a cat a cat", "unheard of"]


def substrings(text, order):
    return [text[i:j] for j in range(len(text) + 1) for i in range(j) if j - i <= order]


def oracle(a, b, terms, normalize=True):
    def product(s, t):
        return sum(count * Counter(terms(t))[term] for term, count in Counter(terms(s)).items())

    def norm(s):
        return product(s, s) ** 0.5 if normalize else 1

    return np.array([[product(s, t) / norm(s) / norm(t) for t in b] for s in a])


@pytest.mark.parametrize("normalize", [True, False])
def test_bag_of_words_counts_shared_words(normalize):
    expected = oracle(A, B, str.split, normalize)
    np.testing.assert_allclose(BagOfWords(normalize)(A, B), expected, rtol=1e-12)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("order", [1, 2, 5, 100])
def test_spectrum_counts_shared_substrings(order, normalize):
    a, b = [*A, "東京は大きい", "The Cat"], [*B, "京都は古い", "🙂🙂"]
    expected = oracle(a, b, lambda text: substrings(text, order), normalize)
    np.testing.assert_allclose(Spectrum(order, normalize)(a, b), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A cat, I say!", ["a", "cat", "i", "say"]),
        ("A cat, I say… ÉTÉ", ["a", "cat", "i", "say", "été"]),
        ("e\u0301te\u0301", ["été"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("مَرْحَبًا بك", ["مَرْحَبًا", "بك"]),
        ("abc東京は。", ["abc", "東", "京", "は", "東京", "京は"]),
        ("กินดี", ["กิ", "น", "ดี", "กิน", "นดี"]),
        ("한국 사람", ["한국", "사람"]),
        ("fine🙂", ["fine", "🙂"]),
        ("?! …", ["?", "!", "…"]),
        (" ", []),
    ],
)
def test_words_in_any_script(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize("kernel", [BagOfWords(), Spectrum()])
def test_documents_without_words_match_only_their_like(kernel):
    documents = ["", "!!", "??", "🙂", "😡", "word"]
    np.testing.assert_allclose(kernel(documents, documents), np.eye(6), atol=1e-12)
    np.testing.assert_array_equal(kernel(["", ""]), np.ones((2, 2)))


def test_an_empty_document_has_no_counts():
    np.testing.assert_array_equal(BagOfWords(normalize=False)(["", "a a"]), [[0, 0], [0, 4]])


@pytest.mark.parametrize("kernel", [BagOfWords(), Spectrum(3)])
def test_new_documents_are_exact_against_the_pooled_ones_after_pickling(kernel):
    pooled = pool({"a": A}, kind="text")
    bound = pickle.loads(pickle.dumps(kernel.bind(Blind(pooled, np.random.default_rng(0)), Use())))
    points = bound.pooled_points(pooled, np.arange(len(A)))
    np.testing.assert_allclose(bound.block(points, bound.prepare(pooled.encode(B))), kernel(A, B))


def test_row_order_leaves_no_trace_in_the_rounding():
    np.testing.assert_array_equal(Spectrum()(A + B), Spectrum()((A + B)[::-1])[::-1, ::-1])


@pytest.mark.parametrize("order", [0, 2.5, True, "5"])
def test_a_bad_order_is_refused(order):
    with pytest.raises(InputError, match="order must be a whole number"):
        Spectrum(order)


def test_a_mixed_list_is_refused():
    with pytest.raises(InputError, match="string"):
        BagOfWords()(["text", 3])
