from hypothesis import strategies as st

ODD_IDS = ["a/b", ".", "..", "id1/vid/001.wav", "007", "7", "1e3", "话者", "مُتَكَلِّم", "%s", "$(x)"]
IDS = st.sampled_from(ODD_IDS) | st.text(
    st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6
)


@st.composite
def untidy(draw, rows):
    """The bytes of a list, in any order and with any of the blanks and endings that users have."""
    blanks, margins = st.sampled_from([" ", "\t", "  \t "]), st.sampled_from(["", " ", "\t"])
    ending = draw(st.sampled_from(["\n", "\r\n", "\r", "\n \n"]))
    lines = [draw(margins) + draw(blanks).join(row) + draw(margins) for row in rows]
    text = ending.join(draw(st.permutations(lines))) + draw(st.sampled_from(["", ending]))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))
