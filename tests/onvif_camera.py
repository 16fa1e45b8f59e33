"""A stand-in for an ONVIF camera, on loopback.

`python -m tests.onvif_camera` is `hullprint` with the painted models. Its search goes to the port in `SEARCH_PORT` on
loopback, and never to the network.
"""

import hashlib
import os
import re
import runpy
import socketserver
import threading
from base64 import b64decode, b64encode
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSWORD = "p@ss/word#1"
BEHIND_NAT = "camera.invalid"  # the address that it believes it has
CLOCK_ERROR = timedelta(days=-400)
ENVELOPE = """<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:t="http://www.onvif.org/ver10/schema"
 xmlns:d="http://www.onvif.org/ver10/device/wsdl" xmlns:m="http://www.onvif.org/ver10/media/wsdl"
 xmlns:e="http://www.onvif.org/ver10/error" xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing"
 xmlns:w="http://schemas.xmlsoap.org/ws/2005/04/discovery"><s:Header>{}</s:Header><s:Body>{}</s:Body></s:Envelope>"""
REFUSAL = """<s:Fault><s:Code><s:Value>s:Sender</s:Value><s:Subcode><s:Value>e:NotAuthorized</s:Value></s:Subcode>
</s:Code><s:Reason><s:Text xml:lang="en">No</s:Text></s:Reason></s:Fault>"""
PROFILE = """<m:Profiles token="{0}"><t:Name>{0}</t:Name><t:VideoEncoderConfiguration token="{0}"><t:Name>{0}</t:Name>
<t:UseCount>1</t:UseCount><t:Encoding>JPEG</t:Encoding><t:Resolution><t:Width>{1}</t:Width><t:Height>{2}</t:Height>
</t:Resolution></t:VideoEncoderConfiguration></m:Profiles>"""


def _field(request, name):
    return re.search(f"<(?:[\\w-]+:)?{name}(?: [^>]*)?>([^<]*)", request)[1]


class Services(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append(request)
        body = self._answer(request)
        content = ENVELOPE.format("", body).encode()
        self.send_response(400 if body == REFUSAL else 200)
        self.send_header("Content-Type", "application/soap+xml")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _answer(self, request):
        now = datetime.now(UTC) + CLOCK_ERROR
        if "GetSystemDateAndTime" in request:
            return f"""<d:GetSystemDateAndTimeResponse><d:SystemDateAndTime><t:DateTimeType>Manual</t:DateTimeType>
            <t:DaylightSavings>false</t:DaylightSavings><t:UTCDateTime><t:Time><t:Hour>{now.hour}</t:Hour>
            <t:Minute>{now.minute}</t:Minute><t:Second>0</t:Second></t:Time><t:Date><t:Year>{now.year}</t:Year>
            <t:Month>{now.month}</t:Month><t:Day>{now.day}</t:Day></t:Date></t:UTCDateTime></d:SystemDateAndTime>
            </d:GetSystemDateAndTimeResponse>"""
        created = _field(request, "Created")
        digest = hashlib.sha1(b64decode(_field(request, "Nonce")) + f"{created}{PASSWORD}".encode()).digest()
        is_in_time = abs(datetime.fromisoformat(created) - now) < timedelta(minutes=5)
        if not (is_in_time and _field(request, "Password") == b64encode(digest).decode()):
            return REFUSAL
        if "GetServices" in request:
            return f"""<d:GetServicesResponse><d:Service><d:Namespace>http://www.onvif.org/ver10/media/wsdl</d:Namespace>
            <d:XAddr>http://{BEHIND_NAT}/onvif/media</d:XAddr></d:Service></d:GetServicesResponse>"""
        if "GetProfiles" in request:
            profiles = PROFILE.format("sub", 160, 90) + PROFILE.format("main", 320, 180)
            return f"<m:GetProfilesResponse>{profiles}</m:GetProfilesResponse>"
        url = f"http://{BEHIND_NAT}:{self.server.stream_port}/{_field(request, 'ProfileToken')}"
        return f"<m:GetStreamUriResponse><m:MediaUri><t:Uri>{url}</t:Uri></m:MediaUri></m:GetStreamUriResponse>"

    def log_message(self, *_):
        pass


class Discovery(socketserver.BaseRequestHandler):
    def handle(self):
        probe, udp = self.request
        self.server.probes.append(probe)
        asked = _field(probe.decode(), "MessageID")
        header = f"""<a:MessageID>urn:uuid:1</a:MessageID><a:RelatesTo>{asked}</a:RelatesTo>
        <a:To>anonymous</a:To><a:Action>http://schemas.xmlsoap.org/ws/2005/04/discovery/ProbeMatches</a:Action>"""
        match = f"""<w:ProbeMatches><w:ProbeMatch><a:EndpointReference><a:Address>urn:uuid:2</a:Address>
        </a:EndpointReference><w:Scopes>onvif://www.onvif.org/name/Quay%20Cam onvif://www.onvif.org/hardware/Q7</w:Scopes>
        <w:XAddrs>http://{BEHIND_NAT}:{self.server.service_port}/onvif/device_service</w:XAddrs>
        <w:MetadataVersion>1</w:MetadataVersion></w:ProbeMatch></w:ProbeMatches>"""
        for answer in ("not XML", ENVELOPE.format(header, match)):
            udp.sendto(answer.encode(), self.client_address)


@contextmanager
def onvif_camera(stream_port, tls=None):
    """Gives its discovery server, which has `probes`, `service_port` and the services' `requests`."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Services) as services,
        socketserver.UDPServer(("127.0.0.1", 0), Discovery) as discovery,
    ):
        if tls:
            services.socket = tls.wrap_socket(services.socket, server_side=True)
        services.stream_port = stream_port
        services.requests = discovery.requests = []
        discovery.service_port = services.server_port
        discovery.probes = []
        for server in (services, discovery):
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield discovery
        for server in (services, discovery):
            server.shutdown()


if __name__ == "__main__":
    from edge.video import onvif_search

    onvif_search.GROUP = ("127.0.0.1", int(os.environ["SEARCH_PORT"]))
    onvif_search.WAIT_S = 1
    runpy.run_module("tests.edge.painted", run_name="__main__")
