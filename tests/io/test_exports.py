"""Files as archives, loggers and other programs write them."""

import numpy as np
import pandas as pd
import pytest

from lagwise.errors import DataError
from lagwise.reading import read


def assert_holds(panel, frame, step=None):
    assert panel.names == tuple(frame.columns)
    np.testing.assert_allclose(panel.values, frame, atol=1e-12)
    assert step is None or panel.clock.describe() == step


@pytest.mark.parametrize(("days", "names"), [(2, "ab"), (2, "a"), (10, "ab")])
def test_a_dotted_date_is_no_time_of_day(noise, save, days, names):
    frame = noise(24 * days, names, freq="h", start="2021-03-05")
    frame.insert(1, "Uhrzeit (UTC)", frame.date.dt.strftime("%H:%M"))
    frame["date"] = frame.date.dt.strftime("%d.%m.%y")
    panel = read(save(frame.to_csv(sep=";", decimal=",", index=False)))
    assert_holds(panel, frame[[*names]], "1 hour")
    assert panel.times[0] == np.datetime64("2021-03-05")


LOG = """entity_id,state,last_changed
sensor.heater,0,2024-02-01T00:00:00.000Z
sensor.heater,1500,2024-02-01T00:01:30.000Z
sensor.heater,unavailable,2024-02-01T00:04:00.000Z
sensor.heater,0,2024-02-01T00:05:10.000Z
sensor.room,19.2,2024-02-01T00:00:00.000Z
sensor.room,19.6,2024-02-01T00:02:45.000Z
sensor.room,unknown,2024-02-01T00:06:20.000Z
sensor.room,20.0,2024-02-01T00:06:21.000Z
light.desk,off,2024-02-01T00:01:07.000Z
light.desk,on,2024-02-01T00:03:20.000Z
light.desk,off,2024-02-01T00:05:50.000Z
"""


def test_home_assistants_states_hold_until_they_change(save):
    right = {
        "sensor.heater": [0, 750, 1500, 1500, np.nan, 0, 0],
        "sensor.room": [19.2, 19.2, 19.3, 19.6, 19.6, 19.6, 19.6],
        "light.desk": [np.nan, 0, 0, 1, 1, 1, 0],
    }
    panel = read(save(LOG), resample="1min")
    assert panel.names == tuple(right)
    np.testing.assert_allclose(panel.values, pd.DataFrame(right))
    assert read(save(LOG)).clock.describe() == "10 seconds"


def test_any_log_that_never_repeats_a_value_is_held():
    rng = np.random.default_rng(0)
    seconds = np.cumsum(rng.integers(1, 600, (2, 60)), axis=1)
    log = pd.DataFrame(
        {
            "when": pd.Timestamp("2024") + pd.to_timedelta(seconds.ravel(), "s"),
            "point": np.repeat(["pump", "valve"], 60),
            "level": [0, 5] * 60,
        }
    )
    panel = read(log, resample="1min:last")
    assert panel.names == ("pump", "valve")
    ends = (panel.times - np.datetime64("2024")) / np.timedelta64(1, "s") + 60
    changes = np.searchsorted(seconds[0], ends)
    np.testing.assert_array_equal(panel.values[changes > 0, 0], 5 - 5 * (changes[changes > 0] % 2))


def rdb(frame, site, name):
    head = f"# Data provided for site {site}\n#    TS   parameter\n#    01   00060  Flow\n#\n"
    head += f"agency_cd\tsite_no\tdatetime\ttz_cd\t{name}\t{name}_cd\n5s\t15s\t20d\t6s\t14n\t10s\n"
    rows = (f"USGS\t{site}\t{t:%Y-%m-%d %H:%M}\tEST\t{x}\tP\n" for t, x in frame.to_numpy())
    return head + "".join(rows)


def test_usgs_sites_in_files_of_their_own_or_in_one(noise, save):
    frame = noise(60, ["01_00060", "02_00060"], "15min")
    written = frame.astype({"01_00060": object})
    written.iloc[5:8, 1], frame.iloc[5:8, 1] = "Ice", np.nan
    sites = [rdb(written.iloc[:, [0, k]], f"0164650{k}", frame.columns[k]) for k in (1, 2)]
    for paths in ([save(sites[0], "a.txt"), save(sites[1], "b.txt")], [save("".join(sites))]):
        assert_holds(read(*paths), frame.iloc[:, 1:], "15 minutes")


def flux(frame, field, table, kind="double", **tags):
    span = "2021-01-01T00:00:00Z,2022-01-01T00:00:00Z"
    head = (
        f"#group,false,false,true,true,false,false,true,true{',true' * len(tags)}\n"
        f"#datatype,string,long{',dateTime:RFC3339' * 3},{kind}{',string' * (2 + len(tags))}\n"
        f"#default,_result{',' * (7 + len(tags))}\n"
        f"{','.join([',result,table,_start,_stop,_time,_value,_field,_measurement', *tags])}\n"
    )
    last = ",".join([field, "box", *tags.values()])
    rows = frame[["date", field]].to_numpy()
    return head + "".join(f",,{table},{span},{t.isoformat()}Z,{x},{last}\n" for t, x in rows) + "\n"


@pytest.mark.parametrize("rows", [40, 500])
@pytest.mark.parametrize(("tags", "name"), [({}, "temp"), ({"core": "two"}, "two.temp")])
def test_every_block_of_influxdb_is_read(noise, save, rows, tags, name):
    frame = noise(rows, ["load", "temp"], "min")
    frame["load"] = (50 + 10 * frame.load).astype(int)
    panel = read(save(flux(frame, "load", 0, "long") + flux(frame, "temp", 1, **tags)))
    assert_holds(panel, frame[["load", "temp"]].rename(columns={"temp": name}), "1 minute")


def test_ons_series_are_read_by_month_under_their_titles(noise, save):
    frame = noise(48, ["Fuel index", "Fares: all"], "MS", "2008")
    facts = {"CDID": "D7G7", "Source dataset ID": "MM23", "PreUnit": "", "Unit": "%"}
    facts |= {"Release date": "14-02-2024", "Next release": "20 March 2024", "Important notes": ""}
    years, paths = range(2008, 2012), []
    for k, name in enumerate(frame.columns[1:]):
        rows = [("Title", name), *facts.items(), *((year, 1.5) for year in years)]
        rows += [(f"{year} Q{quarter}", 2.5) for year in years for quarter in range(1, 5)]
        rows += zip(frame.date.dt.strftime("%Y %b").str.upper(), frame[name], strict=True)
        paths.append(save("".join(f'"{a}","{b}"\n' for a, b in rows), f"series-{k}.csv"))
    assert_holds(read(*paths), frame.iloc[:, 1:], "1 month")


@pytest.mark.parametrize("years", [10, 70])
def test_oecd_series_are_read_at_their_finest_step(noise, save, years):
    frame = noise(40, ["AUS", "AUT"], "QS", "2010")
    text = '"LOCATION","INDICATOR","SUBJECT","MEASURE","FREQUENCY","TIME","Value","Flag Codes"\n'
    for place in ("AUS", "AUT"):
        rows = [("A", year, 0.5) for year in range(2020 - years, 2020)]
        rows += [("Q", f"{t.year}-Q{t.quarter}", x) for t, x in frame[["date", place]].to_numpy()]
        text += "".join(f'"{place}","CPI","TOT","AGRWTH","{f}","{t}",{x},\n' for f, t, x in rows)
    assert_holds(read(save(text)), frame[["AUS", "AUT"]], "1 quarter")


@pytest.mark.parametrize(
    ("freq", "form", "step"), [("MS", " %Y %m", "1 month"), ("D", "%Y %m %d", "1 day")]
)
def test_a_calendar_without_a_header(noise, save, freq, form, step):
    frame, paths = noise(60, ["nao", "pna"], freq), []
    for name in ("nao", "pna"):
        rows = (f"{t:{form}} {x:9.4f}\n" for t, x in frame[["date", name]].to_numpy())
        paths.append(save("".join(rows), f"{name}.txt"))
    assert_holds(read(*paths), frame[["nao", "pna"]], step)


def test_eurostats_flags(noise, save):
    frame = noise(12, ["A,PC,AT", "A,PC,BE", "A,PC,BG"])
    cells = frame.astype(str) + " "
    cells.iloc[2] += ["m", "bep", "dm"]
    cells.iloc[3], frame.iloc[3] = [": m", ": @C", ": "], np.nan
    cells.index = [f"{year} " for year in range(2010, 2022)]
    text = cells.T.to_csv(sep="\t", index_label="freq,unit,geo\\TIME_PERIOD")
    assert_holds(read(save(text, "une.tsv")), frame, "1 year")


def test_fred_mds_codes_are_named_as_such(noise, save):
    frame = noise(40, freq="MS")
    text = frame.to_csv(index=False).replace("\n", "\nTransform:,5,2,1\n", 1)
    panel = read(save(text))
    assert_holds(panel, frame[[*"abc"]])
    assert "stationary" in panel.notes[0]
    assert not any("titles" in note for note in panel.notes)


WRITERS = {
    **dict.fromkeys(["t.zip", "t.csv.xz", "t.csv.gz"], lambda f, p: f.to_csv(p, index=False)),
    **dict.fromkeys(
        ["t.json", "t.json.gz"], lambda f, p: f.to_json(p, orient="records", date_format="iso")
    ),
    "columns.json": lambda f, p: f.set_index("date").to_json(p, date_format="iso"),
    "t.jsonl": lambda f, p: f.to_json(p, orient="records", lines=True, date_format="iso"),
    "t.dta": lambda f, p: f.to_stata(p, write_index=False, convert_dates={"date": "td"}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_compressed_json_and_stata_files(noise, tmp_path, name):
    frame, path = noise(freq="D"), tmp_path / name
    WRITERS[name](frame, path)
    assert_holds(read(path), frame[[*"abc"]], "1 day")
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(DataError, match="cannot be read"):
        read(path)


def test_json_that_is_misnamed_or_nested_gets_a_message(noise, save):
    records = noise().to_json(orient="records")
    with pytest.raises(DataError, match="holds JSON"):
        read(save(records, "table.txt"))
    with pytest.raises(DataError, match=r"'rows'.*nested"):
        read(save(f'{{"count": 60, "rows": {records}}}', "table.json"))


def test_files_that_follow_one_another_hold_one_series(noise, save):
    frame = noise(80, ["heat", "north.ozone", "south.ozone"], "D")
    paths = [save(frame[["date", "heat"]], "weather.csv")]
    for site in ("north", "south"):
        own = frame[["date", f"{site}.ozone"]].set_axis(["date", "ozone"], axis=1)
        paths += [save(own[:40], f"{site}_2021.csv"), save(own[40:], f"{site}_2022.csv")]
    assert_holds(read(*paths), frame.iloc[:, 1:])
    assert_holds(read(*paths[:3]), frame.iloc[:, 1:3].set_axis(["heat", "ozone"], axis=1))


@pytest.mark.parametrize("sleep", [["sleep"], ["sleep", "naps"]])
def test_files_about_the_same_people_give_trials(noise, save, sleep):
    frame = pd.concat(
        noise(20, ["steps", *sleep], "D", seed=k).assign(Id=700101 + 7 * k) for k in range(3)
    )
    paths = (save(frame[["Id", "date", *names]], f"{names[0]}.csv") for names in (["steps"], sleep))
    panel = read(*paths)
    assert_holds(panel, frame[["steps", *sleep]])
    assert panel.trial_names == ("700101", "700108", "700115")


def test_one_event_in_each_of_two_series_is_no_echo(noise):
    rows = np.arange(400)
    panel = read(noise(400).assign(hail=1 * (rows == 240), snow=1 * (rows == 270)))
    assert (panel.n_series, panel.derived) == (5, ())


def test_bytes_are_no_categories(noise):
    codes = np.random.default_rng(0).integers(0, 4, 600)
    frame = noise(600)
    frame["a"] += np.array([0, 3, -3, 1])[codes]
    assert read(frame.assign(x=codes)).series[-1].kind == "categorical"
    assert read(frame.assign(x=2**28 + 4096 * codes)).series[-1].kind == "continuous"


TIMERS = {
    "counts up and starts again": np.concatenate([np.arange(n) for n in (50, 62, 41, 47)]),
    "stands still between cycles": np.tile(np.r_[np.zeros(20), np.arange(30)], 4),
    "holds the last cycle's length": np.repeat([31, 33, 30, 32, 34], 40),
}


@pytest.mark.parametrize("timer", TIMERS)
def test_a_timer_is_no_clock(noise, timer):
    panel = read(noise(200).assign(Prog_CycleTime=TIMERS[timer]), missing="none")
    assert (panel.clock, panel.n_trials, panel.names[-1]) == (None, 1, "Prog_CycleTime")


def test_a_time_that_starts_again_with_each_animal_is_a_clock(noise):
    frame = noise(90).assign(animal=np.repeat([4, 7, 9], 30), elapsed_time=np.tile(range(30), 3))
    panel = read(frame)
    assert (panel.clock.name, panel.n_trials) == ("elapsed_time", 3)


def test_spreadsheet_days_of_several_people_are_a_clock(noise):
    frame = noise(60, "a").assign(Id=np.repeat([71, 75], 30), day=np.tile(45017 + np.arange(30), 2))
    assert (read(frame).clock.describe(), read(frame).names) == ("1 day", ("71", "75"))


def test_points_before_three_digits_are_ambiguous_between_semicolons(save):
    with pytest.raises(DataError, match="--decimal"):
        read(save("day;steps\n" + "".join(f"2023-04-{n};6.{n * n}\n" for n in range(10, 30))))


def test_a_legend_under_a_comment_is_no_block_of_the_data(noise, save):
    frame = noise(freq="D")
    text = (
        "# Sites\nsite,east,north\n" + "A,1.5,2.5\n" * 6 + "\n# Data\n" + frame.to_csv(index=False)
    )
    assert_holds(read(save(text)), frame[[*"abc"]])
