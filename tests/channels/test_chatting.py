import json
import re
from concurrent.futures import ThreadPoolExecutor

from tests.channels.microsoft import APP_ID, BOT, PERSON, Chat
from tests.support.server import Server, wait_for


def ratings(server, question):
    query = (
        "SELECT source_id, rating, comment FROM assessments JOIN turn_bodies USING (turn_id)"
        f" WHERE is_current AND question = '{question}' ORDER BY source_id"
    )
    return [tuple(row.values()) for row in server.sql(query)]


def test_a_chat_is_remembered_until_it_starts_anew(server, microsoft, chat):
    mention = {"type": "mention", "text": "<at>Helper</at>", "mentioned": {"id": f"28:{APP_ID}"}}
    first = chat.say("<at>Helper</at> héllo", entities=[mention], id="a/b|1")
    assert (first["text"], first["asked"], first["recipient"]["id"]) == (
        "You said héllo",
        "a/b|1",
        "29:person",
    )
    chat.say("fail")
    assert json.loads(chat.say("recall")["text"]) == ["héllo", "You said héllo"]
    assert Chat(server, microsoft).say("recall")["text"] == "[]"
    assert chat.say("/new")["text"] == "This is a new conversation."
    assert chat.say("recall")["text"] == "[]"


def test_a_long_chat_keeps_its_latest_turns(chat):
    for number in range(52):
        chat.say(str(number))
    assert json.loads(chat.say("recall")["text"])[::2] == [str(number) for number in range(2, 52)]


def test_typing_goes_on_and_later_messages_wait_their_turn(chat, tmp_path):
    for text in (f"wait {tmp_path / 'gate'}", "a", "b", "c", "recall", "one too many"):
        assert chat.post(text=text).status_code == 202
    wait_for(lambda: len(chat.received("typing")) >= 2)
    assert ["still answering" in message["text"] for message in chat.received()] == [True]
    (tmp_path / "gate").touch()
    assert json.loads(chat.messages(6)[-1]["text"])[2::2] == ["a", "b", "c"]


def test_a_failure_is_told_without_its_cause(server, chat):
    told = chat.say("fail")["text"]
    turn_id = re.fullmatch(r"The agent raised an error\. \(request (\S+)\)", told)[1]
    row = server.sql(f"SELECT origin, status_code FROM turns WHERE id = '{turn_id}'")
    assert row == [{"origin": "teams", "status_code": 424}]


def test_files_are_said_to_be_unread(chat):
    file, copy = {"contentType": "image/png"}, {"contentType": "text/html", "content": "<p>hi</p>"}
    assert chat.say(None, attachments=[file])["text"].startswith("I can read only text.")
    assert chat.say("hi", attachments=[file, copy])["text"].endswith("not what you attached.")
    assert chat.say("hi", attachments=[copy])["text"] == "You said hi"


def test_citations(chat, set_up):
    [entity] = chat.say("cite At noon [1], and pay [2].")["entities"]
    assert entity["additionalType"] == ["AIGeneratedContent"]
    tides, fees = ({**cited["appearance"], "at": cited["position"]} for cited in entity["citation"])
    assert (tides["at"], tides["name"], len(tides["abstract"])) == (1, "Tides [2027]", 160)
    assert tides["url"] == "https://harbour.example/tide%20tables"
    assert (fees["at"], fees["abstract"], "url" in fees) == (2, "Fees are due on arrival.", False)
    assert chat.say("cite At noon.")["text"] == "At noon.\n\nSources: [1] [2]"
    set_up(channels=["webchat"]).raise_for_status()
    listed = chat.say("cite At noon.", channelId="webchat")["text"]
    assert r"\[1\] [Tides \[2027\]](<https://harbour.example/tide%20tables>)" in listed


def test_a_long_answer_comes_whole_in_several_messages(chat):
    chat.say("long")
    pieces = chat.messages(3)
    whole = "\n\n".join(f"Paragraph {number} " + "é" * 990 for number in range(30))
    assert "".join(piece["text"] for piece in pieces) == whole
    assert [piece.get("channelData") for piece in pieces] == [
        None,
        None,
        {"feedbackLoop": {"type": "default"}},
    ]


def test_thumbs_become_ratings(server, microsoft, chat):
    reply, person = chat.say("rate me")["id"], f"channel:msteams:{PERSON}"
    # Once the next answer has come, the first one's id is stored.
    chat.say("thanks")
    assert Chat(server, microsoft).press(reply, "like").status_code == 200
    assert ratings(server, "rate me") == []
    assert chat.press(reply, "dislike", "Too short").status_code == 200
    colleague = {"from": {"id": "29:other"}, "type": "messageReaction", "replyToId": reply}
    chat.post(reactionsAdded=[{"type": "like"}], **colleague).raise_for_status()
    assert set(ratings(server, "rate me")) == {
        (person, "negative", "Too short"),
        ("channel:msteams:29:other", "positive", None),
    }
    chat.post(reactionsRemoved=[{"type": "like"}], **colleague).raise_for_status()
    chat.press(reply, "like").raise_for_status()
    assert ratings(server, "rate me") == [(person, "positive", None)]
    assert chat.press(reply, "shrug").status_code == 400


def test_other_activities_get_no_answer(chat):
    assert chat.post(type="conversationUpdate", membersAdded=[{"id": "29:new"}]).status_code == 200
    assert chat.post(type="invoke", name="task/fetch").status_code == 501
    chat.say("hello")
    assert len(chat.received()) == 1


def test_a_busy_connector_and_a_withdrawn_token_are_got_over(server, microsoft, chat):
    microsoft.refusals += [429, 502]
    microsoft.tokens.clear()
    assert chat.say("again")["text"] == "You said again"
    microsoft.refusals.append(403)
    chat.post(text="lost")
    wait_for(lambda: "did not reach its channel" in server.output)
    assert not any(token in server.output for token in microsoft.tokens)


def test_a_redelivered_message_is_answered_once_even_across_a_stop(tmp_path, microsoft, agent, database_url):
    with Server(tmp_path, agent, "--database", database_url, env=microsoft.env) as server:
        server.http.put("/api/v1/endpoints/agent/channels/teams", json=BOT).raise_for_status()
        chat, message = Chat(server, microsoft), {"id": "once", "text": f"wait {tmp_path / 'gate'}"}
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: chat.post(**message).status_code, range(4))) == {202}
        wait_for(lambda: chat.received("typing"))
        server.process.terminate()
        wait_for(lambda: "Waiting for the turns" in server.output)
        (tmp_path / "gate").touch()
        assert server.process.wait(60) == 0
        [answer] = chat.received()
        server.start()
        assert chat.post(**message).status_code == 202
        assert json.loads(chat.say("recall")["text"]) == [message["text"], answer["text"]]
        chat.press(answer["id"], "like").raise_for_status()
        assert [rating for _, rating, _ in ratings(server, message["text"])] == ["positive"]
